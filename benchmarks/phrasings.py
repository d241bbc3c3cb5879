"""Sentences of the kind that people write to agents, and that agents read, to train the name models on.

They are model-written and model-labelled. {P} is a person, {L} a place and {T} a thing that is neither.
"""

import random
import re
from collections.abc import Iterator, Sequence

from benchmarks.labelled import Row
from handrail.detect.rules import Span

_ENGLISH = """
Hi {P}, | Thanks, {P}! | Good morning {P} | Dear {P}: | -- {P} | {P} | {P}, can you take a look? | cc {P} and {P}
Ask {P} whether {T} is still down. | {P}'s laptop runs {T}. | Book {P} a flight to {L}. | Assigned to {P}
Author: {P} | Copyright (c) 2019 {P} | {P} moved the {T} cluster to {L}. | omg {P} is so good in this
Tell {P} I'm late | Reviewed by {P}. | I'm {P} from {L} and I use {T}. | {P} , , {P} | {P} , {T} ,
{T} | {T} | {T} , {T} , | Return the {T} for this {T}. | Raise {T} if the {T} is closed. | Create a new {T}.
Hey {T}, summarise this. | How do I install {T} with {T}? | {T} crashed again lol | See also {T}. | {T} support
Regards, | Best wishes, | Sincerely, | Cheers! | Will this work? | Mark it as done. | Bill the customer in May.
{L} wants a deal with {L}. | {L} is lovely in June. | {P} is so overrated | {P} if you can, call me
Grant access to the {T}. | {T} calls {T} and waits. | Why is {T} slower than {T}? | Initialize {T} | Args: {T}
"""
_THINGS = """
Python Django Flask Redis Kafka Jenkins Docker Kubernetes Postgres Cassandra Celery Jinja Pandas Ruby Julia Rust Java
React Angular Vue Lambda Linux Ubuntu Debian Windows Apache Nginx Maven Gradle Ansible Grafana Sentry Jira Slack Excel
ChatGPT Copilot Alexa Siri Unicode Boolean Tuple Token Parser Node Handler Logger Socket Widget Buffer Decimal Enum
Iterator Mutex Cookie Header Schema Cursor Tkinter Numpy Pytest Webpack Babel Mocha Hadoop Spark Airflow Terraform
TypeError None True Args Kwargs Foo Bar Spam Utils Config Async Regex Codec Daemon Stdout Lexer Mixin Init Todo
"""
_CHINESE = """
{P} | 你好，我是{P}。 | 请把报告发给{P}。 | 帮我约{P}明天下午开会 | {P}说{T}又挂了 | 麻烦{P}和{P}看一下这个问题
收件人{P}，地址在{L} | 客户{P}要求退款 | 我叫{P}，住在{L}。
这段代码是{P}写的 | {P}的手机号换了 | 给{P}订一张去{L}的机票
参会人员：{P}、{P}、{P} | 今天跟{P}吃饭好开心哈哈 | {P}经理已经批准了
谢谢{P}老师！ | 患者{P}，男，四十五岁 | 转告{P}我晚点到
{P}负责{T}，{P}负责{T}。 | 作者：{P} | {P}女士您好 | 查一下{P}的订单 | 太喜欢{P}了 | 由{P}审核后提交 | {P}从{L}回来了吗
{T} | {T} | 如何配置{T}？ | 请检查{T}是否正常
返回{T}的长度 | 初始化{T}和{T} | {T}不能为空 | 帮我看看{T}怎么样 | 获取{T}失败
我想了解{T}和{T}的区别 | 把{T}发给我 | 关于{T}的说明
您好，请问有什么可以帮您？ | 好的，马上处理。 | 哈哈哈太搞笑了吧 | 谢谢老板
"""
_CHINESE_THINGS = """
数据库 缓存 线程池 高并发 白名单 黄金 余额 金额 方案 方法 程序
任务 周报 周末 张量 向量 路由 常量 权限 密码 文档 文本 配置文件
王者荣耀 支付宝 微信 钉钉 马赛克 罗盘 高峰期 林业 石油 夏令时
江湖 毛利率 何时 单元测试 计算器 章节 于是 成本 费用 管理员 用户名
Python Redis Docker Java Kafka 张力 陈述 李子 杨梅 叶子节点
万能钥匙 谢幕 许可证 范围 钱包 曾经 雷达 龙虾 田野 顾客 严格模式
"""
_SURNAMES = [
    *"王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡",
    *"余杜叶程苏魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏",
    *"韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤張劉陳楊黃趙吳孫鄭",
    *("欧阳", "司马", "上官", "诸葛"),
]
_GIVEN = (
    "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀兰霞平刚桂英华玉萍红建国文辉力鹏飞宇浩凯健俊"
    "帆婷雪琳晨阳欣怡子轩梓涵雨思佳嘉志晓小海波斌博慧颖丹峰鑫睿诗瑶一然永春梅三四"
)
_PLACES = {
    "en": ["Berlin", "Ohio", "Singapore", "San Diego", "Leeds", "Kenya", "Peru"],
    "zh": ["北京", "深圳", "杭州市", "成都", "朝阳区"],
}
_COPIES = 12


def chinese_name() -> str:
    return random.choice(_SURNAMES) + "".join(random.choices(_GIVEN, k=random.choice((1, 2, 2))))


def english(names: Sequence[str]) -> Iterator[Row]:
    return _filled(_ENGLISH, {"P": names, "L": _PLACES["en"], "T": _THINGS.split()})


def chinese(names: Sequence[str]) -> Iterator[Row]:
    return _filled(_CHINESE, {"P": names, "L": _PLACES["zh"], "T": _CHINESE_THINGS.split()})


def _filled(templates: str, values: dict[str, Sequence[str]]) -> Iterator[Row]:
    for template in re.split(r" \| |\n", templates.strip()):
        for _ in range(_COPIES if "{" in template else 2):
            text, *rest = re.split(r"\{(\w)\}", template)
            spans = []
            for kind, after in zip(rest[::2], rest[1::2], strict=True):
                value = random.choice(values[kind])
                if kind != "T":
                    spans.append(Span(len(text), len(text) + len(value), "PERSON" if kind == "P" else "LOCATION"))
                text += value + after
            yield Row(text, spans)
