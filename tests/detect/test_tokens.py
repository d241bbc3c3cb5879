"""Tokens are made here at run time, from a second spelling of their formats."""

import random
import re
import string

import pytest

from handrail.detect import tokens
from tests.detect.support import found, streamed

LETTERS, DIGITS = string.ascii_letters, string.digits
ALPHABETS = {
    "a": LETTERS + DIGITS,
    "b": LETTERS + DIGITS + "+/",
    "d": DIGITS,
    "e": LETTERS + DIGITS + "-_=",
    "h": "abcdef" + DIGITS,
    "l": string.ascii_lowercase + DIGITS,
    "m": LETTERS,
    "u": string.ascii_uppercase + DIGITS,
    "w": LETTERS + DIGITS + "-_",
}
UUID = "{h8}-{h4}-{h4}-{h4}-{h12}"
# What stands before ‹ is not masked.
FORMATS = """
    sk-{a48} sk-{h32} sk-proj-{w156} sk-ant-api03-{w93}AA sk-or-v1-{h64} esecret_{l26} ABSK{b120}== pplx-{a48} xai-{a80}
    bedrock-api-key-{b200}= csk-{l48} fc-{h32} e2b_{h40} sk_{h48} fw_{a24} gsk_{a52} hf_{m34} api_org_{m34} r8_{a37}
    jina_{w60} lsv2_pt_{h32}_{h10} nvapi-{w64} pcsk_{a6}_{a63} tvly-dev-{a32} llx-{a48} rpa_{a46} tgp_v1_{w43}
    bce-v3/ALTAK-{a21}/{h40} pat_{a64} {h32}.{a16} pa-{w43} AKIA{u16} ASIA{u16} ABIA{u16} A3T{u17} LTAI{a20} AKID{a32}
    AKLT{a43} JDC_{u28} AIza{w35} GOCSPX-{w28} ya29.{w120} 1//0{w100} v1.0-{h24}-{h146} dop_v1_{h64} fo1_{w43}
    fm2_{b150}== HRKU-AA{w58} nfp_{a36} rnd_{a28} sha256~{w43} tk-us-{w48} tskey-auth-{a12}-{a32} vcp_{a56} AQVN{w36}
    t1.{w30}.{w86} YC{w38} dnkey-{u26}-{u52} ghp_{a36} ghs_{a36} github_pat_{a22}_{a59} npm_{a36} pnu_{a36}
    dckr_pat_{w27} pypi-AgEIcHlwaS5vcmc{w150} glpat-{w20} glpat-{w40}.{l9} glrt-t1_{w40}.01.{l9} glcbt-{a2}_{w20}
    glptt-{h40} gloas-{h64} glagent-{w50} glimt-{w25} GR1348941{w20} AKCp{a69} cmVmd{a59} ATATT3{e186} ATBB{a32}
    bkua_{h40} pul-{h40} rubygems_{h48} CCIPAT_{a22}_{h40} CLOJARS_{h60} rdme_{l70} pat.{w22}.{h24}.{a20}
    PMAK-{h24}-{h34} squ_{h40} sgp_{h40} sgp_{h16}_{h40} {a14}.atlasv1.{a67} ops_eyJ{b260}=
    A3-{u6}-{u11}-{u5}-{u5}-{u5} A3-{u6}-{u6}-{u5}-{u5}-{u5}-{u5} AGE-SECRET-KEY-1{u58} sc_{a12}.{a4}.acc_{l12}.{b64}
    dp.pt.{a43} dp.st.dev.{a43} hvs.{w95} hvb.{w150} s.{a24} ZXlKaGJHY2lPaU{a90} pat{a14}.{h64} dapi{h32} dapi{h32}-2
    dt0c01.{u24}.{u64} glc_{b100}= eyJrIjoi{a90}== glsa_{a32}_{h8} lin_api_{a40} ntn_{d11}{a35} secret_{a43}
    {a6}_{a29}_mmk phx_{a43} NRAK-{u27} NRJS-{h19} NRII-{w32} pscale_tkn_{e43} pscale_pw_{w20}.{w22} sntryu_{h64}
    sntrys_eyJpYXQiO{b100}=_{b43} sb_secret_{w31} sbp_{h40} 4b1d{a38} sk_live_{a24} rk_prod_{a99} whsec_{b32}
    access_token$production${l16}${h32} duffel_test_{e43} EZAK{a54} FLWSECK_TEST-{h32}-X access-sandbox-UUID
    sm_pat_{a16} shippo_live_{h40} shpat_{h32} sq0atp-{w22} EAAA{w60} EAAM{a150} live_{w40} test_{h35} ico-{a32}
    API-{u26} xoxb-{d12}-{d13}-{a24} xoxp-{d11}-{d11}-{d13}-{h32} xapp-1-{u11}-{d13}-{h64} xoxe.xoxp-1-{u164}
    xoxa-2-{a30} T{u10}/B{u10}/{a24} MTA{a23}.{w6}.{w38} {d10}:AA{w33} xkeysib-{h64}-{a16} {h32}-us{d2}
    SG.{w22}.{w43} SK{h32} key-{h32} re_{a8}_{a24} p8e-{a32} figd_{w40} fio-u-{e64} sl.{w135} {d15}|{w27}
    pat-na1-UUID s-s4t2ud-{h64} sk.eyJ{w80}.{w22} tfp_{w59} AAAAAAAAAAAAAAAAAAAAAA{a40}%3D{a50} {a3}8Q~{w34}
    eyJ{w33}.eyJ{w60}.{w43} https://hooks.slack.com/services/‹T{u10}/B{u10}/{a24}
    https://hooks.slack.com/triggers/‹T{u10}/{d13}/{h32} https://discord.com/api/webhooks/‹{d19}/{w68}
    https://acme.webhook.office.com/webhookb2/‹UUID@UUID/IncomingWebhook/{h32}/UUID
    https://x.logic.azure.com/invoke?sv=1.0&sig=‹{w43} https://open.feishu.cn/open-apis/bot/v2/hook/‹UUID
    https://oapi.dingtalk.com/robot/send?access_token=‹{h64} https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=‹UUID
    https://api.telegram.org/bot‹{d10}:AA{w33} _gitlab_session=‹{h32}
""".replace("UUID", UUID).split()
FRAMES = ["{}", "It is {}.", "请用{}谢谢", "x = ['{}']", 'print("a\\n{}\\n")', "`{}`, then", "a,{},b"]


def made(form, seed=0):
    """The text, and the token in it."""
    rng = random.Random(f"{form}{seed}")
    text = re.sub(r"\{(\w)(\d+)\}", lambda part: "".join(rng.choices(ALPHABETS[part[1]], k=int(part[2]))), form)
    return text.replace("‹", ""), text.rpartition("‹")[2]


@pytest.mark.parametrize("form", FORMATS)
def test_a_token_is_found_whole_in_any_frame_and_in_a_stream(form):
    for seed, frame in enumerate(FRAMES):
        text, token = made(form, seed)
        assert found(frame.format(text)) == [("SECRET", token)]
    assert streamed(f"a\\n{text} b") == f"a\\n{text.removesuffix(token)}<SECRET> b"


@pytest.mark.parametrize("table", ["distinct", "doubtful", "after_prefix"])
def test_every_row_of_the_data_has_a_sample(table):
    samples = " ".join(made(form)[0] for form in FORMATS)
    for row in tokens._DATA[table]:
        assert re.search(tokens._Formats([row], tokens._DATA["alphabets"]).candidates, samples), row[0]


@pytest.mark.parametrize(
    "form",
    [
        *("glpat-{w19}-", "glpat-{w19}_", "AIza{w34}-", "ATATT3{e185}=", "fio-u-{e63}=", "SG.{w22}.{w42}-", "YC{w37}_"),
        *("hf_{m34}", "ghp_{m36}", "glpat-{m9}-{m10}", "sk-{m48}"),
    ],
)
def test_neither_its_last_character_nor_lower_case_hides_a_token(form):
    text, _ = made(form)
    token = text.lower() if "{m" in form else text
    assert found(f"Use {token} now") == [("SECRET", token)]


def test_a_word_that_ends_in_a_prefix_hides_no_token():
    token, _ = made("ghp_{a36}")
    assert found(f"task-{token}") == [("SECRET", token)]


@pytest.mark.parametrize(
    "form",
    [
        *("ghp_" + "x" * 36, "sk-proj-" + "X" * 40, "sk-ant-api03-" + "x" * 30, "AKIA" + "X" * 16, "dapi" + "0" * 32),
        *("sk-your-key-here", "sk-your-openai-api-key-goes-here", "sk-YOUR_API_KEY_GOES_HERE_123", "xoxb-your-token"),
        *("sk_test_yourkeygoeshere", "glpat-ReplaceWithYourOwnToken", "github_pat_your_personal_token_here"),
        *("T00000000/B00000000/" + "X" * 24, "s.getElementsByTagNameNS12", "cache-key-{h32}", "{b20}+EAAA{a40}/{b20}"),
        *("def test_{h35}(self)", "sk-ecdsa-sha2-nistp256-cert-v01", "live_stream_of_the_events_that_were_seen_late"),
    ],
)
def test_stand_ins_names_and_data_stay(form):
    assert found(f"See {made(form)[0]} there") == []
