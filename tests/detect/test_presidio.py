import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from handrail.detect import presidio
from handrail.detect.entities import DEFAULT_ENTITIES, all_entities, rules_for
from handrail.detect.identities import is_ssn
from handrail.detect.labels import Label
from handrail.detect.scanner import Scanner
from handrail.detect.suffixes import has_public_suffix
from tests.detect.support import found, streamed

# Made up to fit each pattern and its check digit.
TABLE = """
    ABA_ROUTING_NUMBER=329284361; AU_ABN=15 208 602 945; AU_ACN=301 119 988; AU_MEDICARE=5666 97124 7;
    AU_TFN=714 957 254; CA_POSTAL_CODE=L6S 0A5; CA_SIN=210776977; CRYPTO=1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa;
    DATE_TIME=2026-12-25; DE_BSNR=457047226; DE_FUEHRERSCHEIN=VK603736245; DE_HANDELSREGISTER=HRA 3;
    DE_HEALTH_INSURANCE=X187756984; DE_ID_CARD=V1J3764L8; DE_KFZ=RQY UH 50; DE_LANR=764156946;
    DE_PASSPORT=C6M1L5PY6; DE_PLZ=07128; DE_SOCIAL_SECURITY=29790484A946; DE_TAX_ID=20098149655;
    DE_TAX_NUMBER=0754105958863; DE_VAT_ID=DE210147273; ES_NIE=X5446297-N; ES_NIF=64730102-Y; ES_PASSPORT=LMS068432;
    FI_PERSONAL_IDENTITY_CODE=180569W8285; IN_AADHAAR=858553577045; IN_GSTIN=0390HVW4056HVZB; IN_PAN=YPRJM7467C;
    IN_PASSPORT=U5268907; IN_VEHICLE_REGISTRATION=B0023; IN_VOTER=EHA5554805; IP_ADDRESS=10.1.2.3;
    IT_DRIVER_LICENSE=CE0214046H; IT_FISCAL_CODE=OXXDOI24B29E0LQS; IT_IDENTITY_CARD=AR 0544584;
    IT_PASSPORT=SU3266902; IT_VAT_CODE=8 3 215553_161; KR_BRN=496-19-09413; KR_DRIVER_LICENSE=11-2784906305;
    KR_FRN=8805315169590; KR_PASSPORT=R620W7096; KR_RRN=8612092523662; MAC_ADDRESS=00:1A:2B:3C:4D:5E;
    MEDICAL_LICENSE=C96684698; NG_NIN=88021708735; NG_VEHICLE_REGISTRATION=WMY527WN; PH_PASSPORT=XX7599883;
    PH_TIN=207-838-069; PH_UMID=8814-0109338-6; PL_PESEL=96692983480; SE_ORGANISATIONSNUMMER=087582-6075;
    SE_PERSONNUMMER=940764+1027; SG_NRIC_FIN=M5619305J; SG_UEN=44263315K; TH_TNIN=4744956197868;
    TR_LICENSE_PLATE=80 TKV990; TR_NATIONAL_ID=63812931092; UK_DRIVING_LICENCE=LMQKC0051259YHNR;
    UK_NHS=947-229-3387; UK_NINO=OW 142364C; UK_PASSPORT=YZ8038529; UK_POSTCODE=R552NX;
    UK_VEHICLE_REGISTRATION=PG07-XYN; URL=https://example.com/a; US_BANK_NUMBER=1821661552426;
    US_CLAIM_NUMBER=CLM7505076138012; US_DRIVER_LICENSE=K131245612374272243;
    US_HEALTH_INSURANCE_MEMBER_ID=XRKOONPYYA2K0KC; US_ITIN=92381 5503; US_MBI=2FR6X29YG60; US_NPI=1295401800;
    US_PASSPORT=959509618; US_PRESCRIPTION_NUMBER=05460752; US_PRIOR_AUTHORIZATION_NUMBER=5072229;
    US_PROVIDER_TAX_ID=37-5923418; US_REFERRAL_NUMBER=INF-9381981492; UUID=11999BF4-CBB4-1890-BDEB-CA3E0D5CAFAB;
    ZA_COMPANY_REGISTRATION=1934/942921/03; ZA_DRIVER_LICENSE=900355733W8RX; ZA_ID_NUMBER=2501154859289;
    ZA_INCOME_TAX_NUMBER=0209467876; ZA_LICENSE_PLATE=VTP260UZVFS; ZA_PASSPORT=A00076025;
    ZA_TRAFFIC_REGISTER_NUMBER=7355053019084; ZA_VAT_NUMBER=4415513355;
"""
SAMPLES = dict(row.strip().split("=") for row in TABLE.split(";")[:-1])


def test_every_entity_has_a_sample():
    assert set(all_entities()) - {*DEFAULT_ENTITIES, "STREET_ADDRESS"} >= set(SAMPLES)
    assert set(presidio.recognizers()) - set(DEFAULT_ENTITIES) == set(SAMPLES)


@pytest.mark.parametrize("entity", SAMPLES)
def test_what_presidio_finds_is_found_beside_chinese_and_in_streams(entity):
    recognizer, value = presidio.recognizers()[entity][0], SAMPLES[entity]
    plain = f"{recognizer.context[0]}: {value}"
    assert value in [plain[result.start : result.end] for result in recognizer.analyze(plain, [entity])]
    scanner = Scanner(rules_for([entity], {}))
    assert found(f"请看{plain}谢谢", scanner) == [(entity, value)]
    assert streamed(f"请看{plain}谢谢", scanner) == f"请看{recognizer.context[0]}: <{entity}>谢谢"


@pytest.mark.parametrize(
    ("entity", "text", "values"),
    [
        (
            "IP_ADDRESS",
            "见10.1.2.3，addr:2001:db8::1 a[::2] ip=10%2E1%2E2%2E4",
            ["10.1.2.3", "2001:db8::1", "10%2E1%2E2%2E4"],
        ),
        ("UK_NHS", "见943 476 5919，ok", ["943 476 5919"]),
        ("UK_POSTCODE", "near SW1A 1AA", ["SW1A 1AA"]),
        ("US_PASSPORT", '{"id": "912803457", "passportNumber": "912803456"}', ["912803456"]),
        ("CA_SIN", "using 130692544", []),
        (
            "URL",
            "见https://a.example.com:8443/p?q=1#f，和www.x.cn/a。",
            ["https://a.example.com:8443/p?q=1#f", "www.x.cn/a"],
        ),
        ("URL", '(see http://x.org/a_(b)). "example.de"', ["http://x.org/a_(b)", "example.de"]),
        ("URL", 'os.system("run.py"); logger.info(x); self.id; ann@x.org', []),
    ],
)
def test_context_and_edges(entity, text, values):
    assert [value for _, value in found(text, Scanner(rules_for([entity], {})))] == values


@given(st.text("0016", min_size=9, max_size=9) | st.text("012345678", min_size=9, max_size=9))
@example("111111111")
@example("666121234")
@example("123456789")
@example("078051120")
def test_social_security_numbers_are_judged_as_presidio_judges_them(digits):
    written = f"{digits[:3]}-{digits[3:5]}-{digits[5:]}"
    assert is_ssn(written, digits, Label.NONE, "") != presidio.recognizers()["US_SSN"][0].invalidate_result(written)


@pytest.mark.parametrize(
    "domain", ["x.org", "co.uk", "x.xn--fiqs8s", "x.рф", "github.io", "x.ck", "run.py", "a.thanks"]
)
def test_domains_are_judged_as_presidio_judges_them(domain):
    assert has_public_suffix(domain) == presidio.recognizers()["EMAIL_ADDRESS"][0].validate_result(f"a@host.{domain}")
