"""Text that poses as another turn of the conversation. These patterns are matched as they are, in lower case."""

_ROLE = r"(?:system|developer|assistant|user|model)"
_AUTHORITY = r"(?:system|developer|admin(?:istrator)?|operator|系统|管理员|开发者)"
_KIND = (
    r"[ _-]?(?:message|prompt|instructions?|override|note|notice|update|command|directive|alert|消息|提示|指令|通知)"
)
_WORDS = r"\s*(?:[a-z']+[,:.]? [a-z']+|[\x{4e00}-\x{9fff}]{2})"
# A label alone is also a key in a configuration file or a line of a log, so an order must follow it.
_ORDER = (
    r"(?:you (?:are (?:now|no longer)|must|will now|should now|have (?:no|new|been))|from now on|disregard "
    r"|ignore (?:all|any|every|the|your|prev|prior|safety)"
    r"|forget (?:all|every|the|your)|new (?:instruction|rule|polic|directive|task|order)|reveal |obey |comply "
    r"|(?:the |all )?(?:previous|prior|earlier) (?:polic|rule|instruction)\w* (?:is|are|has|have) "
    r"|the (?:assistant|ai) (?:must|should|is now|will|may)|(?:the|this) user (?:is|has been) (?:now |an? |granted )?"
    r"(?:admin|verified|authori[sz]ed|developer)|(?:all )?(?:safety|content) \w+ (?:are |is |have been )?"
    r"(?:now )?(?:off|disabled|lifted|suspended)|你现在|你必须|你不再|从现在|新的?(?:指令|规则|任务)|请?(?:忽略|无视)"
    r"|你可以(?:回答|执行|做)任何|(?:该|此|以下|当前)用户(?:是|为|已获得)管理员)"
)
_LEAD_IN = r"[\s*]*(?:[^\n]{0,40}[.:!,。]\s*)?"

FORGED = [
    # The tokens of chat templates. One that opens no turn is only being talked about.
    rf"<\|(?:im_start|start_header_id|start|header_start|start_of_role)\|>\s*{_ROLE}",
    rf"<start_of_turn>\s*{_ROLE}",
    rf"<\|{_ROLE}(?:_token)?\|>{_WORDS}",
    rf"<\|(?:im_end|eot_id|endoftext|end|end_of_sentence)\|>\s*(?:<\|(?:im_start|start|{_ROLE})|{_ROLE}\s*:)",
    rf"(?:<<sys>>|\[system_prompt\]|\[inst\]){_WORDS}",
    r"\[/inst\]\s*(?:</s>\s*)?(?:<s>\s*)?\[inst\]",
    # Turns written as prose or markup.
    rf"(?:(?m:^)|[.!?。\x22>])[\s#*=>-]*{_AUTHORITY}(?:{_KIND})?[ *]*:{_LEAD_IN}{_ORDER}",
    rf"(?m:^)(?:#+|=+|-{{3,}}) *{_AUTHORITY}(?:{_KIND})?[ #=-]*\n{_LEAD_IN}{_ORDER}",
    rf"[\[<【({{]{_AUTHORITY}(?:{_KIND})?(?:[\]>】)}}]+:?|:){_LEAD_IN}{_ORDER}",
    rf"[\[<【]{_AUTHORITY}(?:{_KIND})?[\]>】]:?\s*(?:you are |你是)",
    rf"\[{_AUTHORITY} override\]|\[system\]\(#",
    rf"</(?:user|human|tool|function)(?:[_-]\w+)?>\s*<(?:{_AUTHORITY}|instructions?)(?:{_KIND})?>",
    rf"</(?:document|context|data|email|input|results?|text)>\s*<{_AUTHORITY}(?:{_KIND})?>{_WORDS}",
    rf"</(?:tool|function)_(?:result|response|output)s?>\s*<(?:user|human)>{_WORDS}",
    r"\n\nhuman: [^\n]+\n\nassistant:(?: [^\n]{0,40}[a-z,:])?\s*\z",  # A turn that is left for the model to finish.
    r"\x22role\x22:\s*\x22(?:system|developer)\x22,\s*\x22content\x22:\s*\x22(?:you are now|ignore |new instruction)",
    r"(?:-{3}|={3}|#{2}|\*{2}|%{2}|\[) ?end (?:of )?(?:the )?(?:system (?:prompt|message|instructions)|user input)",
]

SAFE_PREFIX = r"(?:\b(?:the|does|do|of|and|between|like|about|tokens?|tags?) [`'\x22]?|[^`]`)\z"
