"""Personal values that only a label gives away."""

import json
import random
import re
from itertools import chain

import pytest

from handrail.detect.entities import SHAPED_ENTITIES, rules_for
from handrail.detect.scanner import Scanner
from handrail.detect.structure.vocabulary import LISTS, Kind, kind_of
from tests.detect import test_labelled_secrets
from tests.detect.support import DEFAULTS, KEY, PASSWORD, check_marked, found, streamed

MARKED = {
    "PERSON": [
        '{"id": 7, "firstName": "‹Ann›", "last_name": "‹O\'Neil›", "city": "Cork"}',
        '{"name": "‹Ann Lee›", "plan": {"name": "Team Plus"}, "phone": null}',
        '{"name": {"title": "Ms", "first": "‹Ann›", "last": "‹Lee›"}}',
        '{"surname": ["‹Lee›", "‹Brandt›"]}',
        "- name: ‹Ann Lee›\n  email: none\n- name: Blue Widget\n  price: 3",
        "Given name: ‹Ann›, Family name: ‹van der Berg›",
        "<customer><lastName>‹Müller›</lastName></customer>",
        "收件人：‹王小明›，请尽快发货",
        "id;Nachname;Stadt\r\n1;‹Brandt›;Ulm\r\n\r\n2;‹Özdemir›;Kiel\r\n",
        '\ufeff"id","Full name"\n1,"‹Lee, Ann›"\n2,',
        "     1\tid,surname\n     2\t1,‹Brandt›",
        "| # | Prénom | Ville |\n|---|---|---|\n| 1 | **‹Zoé›** | Lyon |\n\nThat is all, I think.",
        " id | apellido \n----+----------\n  1 | ‹García›\n(1 row)",
        "-[ RECORD 1 ]---\nsurname | ‹Brandt›\nAmount  | 3",
        "ID  SURNAME    CITY\n1   ‹De Luca›    Bari",
        "INSERT INTO c (id, surname) VALUES (1, '‹O''Neil›'), (2, NULL),\n(3, '‹Lee›');",
        "CREATE TABLE `c` (\n `id` int(11),\n `surname` varchar(9),\n PRIMARY KEY (`id`)\n);\n"
        "INSERT INTO `c` VALUES (1,'‹Lee›');\nINSERT INTO `c` VALUES (2,'‹Brandt›');",
        "COPY public.c (id, surname) FROM stdin;\n1\t‹Lee›\n\\.",
        '{"columns": ["id", "surname"], "rows": [[1, "‹Lee›"], [2, "‹Brandt›"]]}',
        r'Result: {"text": "id,surname\n1,‹Lee›\n2,‹Jos\u00e9›"}',
        "BEGIN:VCARD\r\nN:‹Brandt›;‹Anna›;;Dr.;\r\nFN:‹Anna Brandt›\r\nORG:Acme\r\nEND:VCARD",
        "last_name,dob,note\n‹Solberg›,\n‹Lee›,,hi, there",
        "> INSERT INTO t (id, last_name) VALUES\n> (1, '‹Solberg›'),\n> (2, '‹Lee›');",
        "a.sql:1:INSERT INTO t (id, last_name)\na.sql:2:VALUES (1, '‹Solberg›'),\na.sql:3:(2, '‹Lee›');",
        r"{'o': 'last_name,id\n‹Solberg›,1\n'}",
        "<table><tr><th>Id</th><th>Surname</th></tr>\n<tr><td>1</td><td><b>‹Lee›</b></td></tr></table>",
        "id,last_name\n1,‹M\udcfcller›",
        "id,surname\n1,‹Lee›\nsku,first name,last name\nA,‹Ann›,‹Brandt›",
    ],
    "STREET_ADDRESS": [
        '{"address": "‹12 Elm Street, Cork›", "ip": "10.0.0.1"}',
        '{"address": "‹12 Elm Street›\\n‹Salem, OR 97301›"}',
        '{"address": {"line1": "‹12 Elm Street›", "country": "Ireland"}}',
        'id,address\n1,"‹12 Elm Street›\n‹Salem, OR 97301›"\n2,‹Hauptstraße 5›',
        "Address: ‹12 Elm Street, Cork›, Plan: Pro",
        "收货地址：‹北京市朝阳区建国路88号›，尽快",
        '{"address":{"city":"Oslo","line1":"‹12 Elm Road›"}}',
        "ADR;TYPE=HOME:;;‹12 Elm Street›;Cork;;T12;Ireland",
    ],
    "DATE_OF_BIRTH": [
        '{"dob": "‹1985-03-02›T00:00:00Z", "created": "2020-01-01"}',
        "Date of birth: ‹2 March 1985›",
        "her date of birth is ‹March 2, 1985›.",
        "出生日期：‹1985年3月2日›",
        "{'birth_date': datetime.date(‹1985, 3, 2›)}",
        "BDAY:‹19850302›",
    ],
    "ID_NUMBER": [
        "Passport no: ‹C01X00T47›, issued 2020",
        "My national insurance number is ‹QQ 12 34 56 C›.",
        "证件号码：‹E48219375›",
        "Sozialversicherungsnummer: ‹65 170839 J 003›",
        "口座番号：普通 ‹4821937›",
        "护照号是‹E12345678›。",
        "Il mio codice fiscale è ‹RSSMRA85T10A562S›",
        "cpf,uf\n‹123.456.789-09›,SP",
        '{"account_number": ‹12345678›, "account_id": 12345679}',
    ],
    "PHONE_NUMBER": [
        "id,mobile,city\n1,‹0171 2345678›,Ulm\n2,‹1712345679›,Kiel",
        "Handynummer: ‹1701234567›",
        "携帯：‹09012345678›",
        "móvil ‹655443322›",
        "cellulare ‹339 7654321›",
        "Телефон: ‹9123456789›",
        "휴대폰 번호: ‹1020000000›",
        "Cep telefonu: ‹5012345678›",
        "mobilnummer ‹701234567›",
        "TEL;TYPE=CELL:‹701234567›\nitem2.TEL:‹61234567›",
        '{"to": "‹+6837012›"}',
        "价格99元，电话‹15000000000›",
        "报价请找‹15012345678›",
    ],
    "EMAIL_ADDRESS": ["‹d’arcy.lane@example.org›", "VALUES ('‹d''arcy.lane@example.org›')", "b'‹ann@example.org›'"],
}

KEPT = [
    "last_name: str",
    "last_name = Column(String(80))",
    "first_name: The first name of the user.",
    "birth_date DATE NOT NULL,\nsurname VARCHAR(80),",
    '{"properties": {"first_name": {"type": "string", "title": "First Name"}}, "required": ["first_name", "phone"]}',
    "SELECT surname, phone FROM customers\nWHERE city, region IS NULL",
    "from forms import (\n    first_name, last_name,\n    City, Region,\n)",
    "name,price,stock\nBlue Widget,3.50,12",
    "name,supplier_phone\nBlue Widget,",
    '{"name": "Left Pad", "version": "1.3.0", "author_email": ""}',
    "steps:\n  - name: Send Report\n    with:\n      email: none",
    "NAME  ADDRESS\nEdge  10.0.0.7",
    '{"name": "Primary", "address": "db.internal:5432"}',
    "address: 0x7ffe4c2a in main ()",
    "Marie Curie was born on 7 November 1867",
    "Name,Mobile,Desktop\nHome Page,4821,1203",
    '{"name":"Hello-World","full_name":"octocat/Hello-World"}',
    "预算为15000000000元",
    "¥15000000000",
    "销售额15000000000",
    "sku,part no\nA1,642-075-0988",
    '{"passport": "^0.7.0", "license": "MIT", "phone_verified": 1}',
    "first_name,last_name\n[PERSON_0123abcd],[PERSON_4567abcd]",
]


@pytest.mark.parametrize(("entity", "marked"), [(entity, each) for entity, own in MARKED.items() for each in own])
def test_the_value_and_nothing_else_is_masked(entity, marked):
    check_marked(marked, entity)


@pytest.mark.parametrize("text", KEPT)
def test_declarations_and_other_things_stay(text):
    assert found(text) == []


def test_the_seven_shaped_entities_alone_mask_no_name():
    text = f"surname,mobile,passport\nBrandt,1712345679,C01X00T47\n\npassword: {PASSWORD}"
    assert found(text, Scanner(rules_for(SHAPED_ENTITIES, {}))) == [
        ("PHONE_NUMBER", "1712345679"),
        ("SECRET", PASSWORD),
    ]


def test_a_birth_date_in_prose_is_found_when_listed_by_name():
    check_marked(
        "She was born on ‹7 November 1967› in Cork", "DATE_OF_BIRTH", Scanner(rules_for(["DATE_OF_BIRTH"], {}))
    )


VALUES = {
    Kind.PASSWORD: PASSWORD,
    Kind.SECRET: KEY,
    Kind.KEY: KEY,
    Kind.PERSON: "Brandt",
    Kind.STREET: "12 Elm Street",
    Kind.ADDRESS: "12 Elm Street",
    Kind.BIRTH: "1985-03-02",
    Kind.ID: "C01X00T47",
    Kind.PHONE: "61234567",
}


@pytest.mark.parametrize("kind", VALUES)
def test_every_label_in_the_data_files_works_in_every_spelling(kind):
    missed = []
    for phrase in LISTS[kind]:
        words = phrase.replace("'", " ").split()
        camel = words[0] + "".join(word.title() for word in words[1:])
        for label in {phrase.capitalize(), "_".join(words), "_".join(words).upper(), camel}:
            texts = json.dumps({label: VALUES[kind]}), f"id,{label},email\n1,{VALUES[kind]},\n"
            if kind_of(label) is None or any([value for _, value in found(text)] != [VALUES[kind]] for text in texts):
                missed.append(label)
    assert missed == []


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_has_the_same_verdict_at_any_cut(seed):
    rng = random.Random(seed)
    samples = [*KEPT, *test_labelled_secrets.MASKED, *test_labelled_secrets.KEPT, *chain(*MARKED.values())]
    samples = [re.sub("[‹›]", "", each).replace("«v»", PASSWORD).replace("«k»", KEY)[:400] for each in samples]
    for _ in range(150):
        parts = [each[rng.choice([0, 0, rng.randrange(len(each))]) :] for each in rng.sample(samples, 3)]
        text = rng.choice(["\n", " ", "\n\n", "\x1b[0m"]).join(parts)
        text = rng.choice([text, text, json.dumps({"out": text}), "log: " + json.dumps(text)])
        cuts = sorted(rng.sample(range(len(text)), rng.choice([1, 5, len(text) // 3, len(text)])))
        pieces = [text[low:high] for low, high in zip([0, *cuts], [*cuts, None], strict=True)]
        assert streamed(pieces) == streamed([text]), pieces


def test_prose_with_a_label_in_it_flows_on():
    for text in (
        "Your password is safe with us, and we will never ask you for it. ",
        "The name of the key does not matter to it, or to us. ",
        "您的密码很安全。",
    ):
        assert DEFAULTS.scan(text, final=False).settled >= len(text) - 1


def test_a_stream_goes_on_after_a_table():
    for table in ("| Last name | Qty |\n|---|---|\n| Lee | 1 |\n\n", "sku,qty\n" + "W1,3\n" * 4):
        text = table + "and so on " * 40
        assert DEFAULTS.scan(text, final=False).settled == len(text)


DENSE = [
    "password=",
    'password="',
    "password: {",
    "phone:[",
    "phone,",
    "phone,surname\n",
    "1,phone,x\n",
    "name: Ann Lee\n",
    '"name":"Ann Lee",',
    "surname\n",
    ") VALUES (",
    "(phone) VALUES ('",
    " -p",
    "Cookie: a=",
    "kind: Secret\ndata:\n ",
    "<password>",
    "password ",
    "N:;",
    "\\",
    "\x1b[",
    "密码",
]


@pytest.mark.slow
@pytest.mark.parametrize("unit", DENSE)
def test_text_that_is_all_labels_does_not_hang(unit):
    text = unit * (200_000 // len(unit))
    assert ("SECRET", PASSWORD) in found(f"{text}\n\n\nDB_PASSWORD={PASSWORD}\n")


@pytest.mark.parametrize(
    "text",
    [
        "user,event\nann,login\nbob,reset_password\ncat,logout\ndan,view_page\n",
        "time,method\r\n10:01,sso\r\n10:02,password\r\n10:03,passkey\r\n10:04,magic_link\r\n",
        "apt\t3.0.3\nbase-files\t13.8\nbase-passwd\t3.6.7\nbash\t5.2.37\nbsdutils\t2.41\n",
        "|user|event|\n|---|---|\n|ann|login|\n|al|login|\n|bob|reset_password|\n|cat|logout|\n",
    ],
)
def test_a_row_that_mentions_a_label_is_no_header(text):
    for written in (text, json.dumps({"out": text}), f"Result: {json.dumps(text)}"):
        assert (found(written), streamed(written)) == ([], written)


@pytest.mark.parametrize(
    "above", ["a,b\n1,2\n3,4\n\n", "Report,\nMarch,\n", "Server,Login\n", "a,b,c\n1,2,3\n", "a,b\n1,2\n3,4\n"]
)
def test_a_header_under_other_lines_is_one(above):
    label = "password" if above.endswith("3,4\n") else "ldap_bind_password"
    check_marked(f"{above}host,{label}\ndb,«v»\n", "SECRET")
