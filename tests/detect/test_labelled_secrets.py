"""Secrets that only a label or a place gives away. «v» is a password, and «k» a random key."""

import base64
import json

import pytest

from tests.detect.support import KEY, PASSWORD, check_marked, found

BASIC = base64.b64encode(f"ci:{PASSWORD}".encode()).decode()

MASKED = [
    "MAIL_HOST=smtp\nMAIL_PASSWORD=«v»\nMAIL_PORT=25",
    "export PGPASSWORD=«v» && psql",
    "DB_PASS=‹sunshine›\r\n",
    "rabbit_pass: '«v»'  # rotated in May",
    "services:\n  db:\n    environment:\n      - POSTGRES_PASSWORD=«v»\n      - TZ=UTC",
    "db:\n  password: ‹sunshine›\n  port: 5432",
    "[mail]\npassword = «v»\nport = 25",
    '"client-secret" = "«k»"',
    'api_tokens = ["«k»", "‹' + KEY[::-1] + '›"]',
    "<passphrase>«v»</passphrase>",
    "<password><![CDATA[«v»]]></password>",
    "<key>ClientSecret</key>\n<string>«k»</string>",
    "登录密码：«v»，请尽快修改",
    "数据库密码是«v»。",
    "the wifi password is «v» if you need it",
    "The password for the backup server was changed to «v».",
    "**Password:** `«v»`",
    "| Password | «v» |",
    "Das Passwort lautet «v» und gilt bis Montag",
    "passphrase: ‹correct horse battery staple›",
    "- name: SMTP_PASSWORD\n  value: «v»\n- name: SMTP_PORT\n  value: a2525b",
    "- value: «k»\n  name: WEBHOOK_SECRET",
    '<entry key="apiSecret" value="«v»"/>',
    '[{"name": "DB_PASSWORD", "value": "«v»"}]',
    'variable "db_password" {\n  type = string\n  default = "«v»"\n}',
    "7:LDAP_BIND_PWD=«v»",
    "-SIGNING_KEY=«v»\n+SIGNING_KEY=«k»",
    "     5\t- name: SMTP_PASSWORD\n     6\t  value: «v»",
    "ENV DB_PASSWORD «v»\nARG NPM_TOKEN=«k»",
    "PASSWORD=${DB_PASSWORD:-«v»}",
    'login(user="ci", password="«v»")',
    'password: str = "«v»"',
    'source.setPassword("«v»");',
    "define('DB_PASSWORD', '«v»');",
    'os.getenv("DB_PASSWORD", "«v»")',
    'const key = process.env.API_KEY || "«k»";',
    'requests.get(url, auth=("ci", "«v»"))',
    "ALTER USER ci IDENTIFIED BY '«v»';",
    "CREATE ROLE ci WITH LOGIN PASSWORD '‹sunshine›';",
    r'{"body": "{\"password\": \"«v»\", \"user\": \"ci\"}"}',
    r'log: {"body": "{\"password\": \"«v»\"}"}',
    r"ran 'USER=ci\nPASSWORD=«v»\nPORT=1'",
    '{"password": "‹pa\\\\ss\\"w0rd›"}',
    "mysqldump -u ci -p«v» shop",
    "curl --user ci:«v» https://api.internal",
    "curl -s \\\n  -u 'ci:«v»' https://api.internal",
    "deploy --token «v» --wait",
    "helm install --set db.password=«v»,db.port=5432",
    "redis-cli -h cache -a «v» ping",
    "docker login -u ci -p «v» registry.internal",
    "echo '«v»' | docker login -u ci --password-stdin",
    "htpasswd -b /etc/users ci «v»",
    "Server=db;Uid=ci;Pwd=«v»;Encrypt=true",
    "host=db user=ci password=«v» dbname=shop",
    "ci:«v»@tcp(db:3306)/shop",
    "https://«k»:x-oauth-basic@git.internal/shop.git",
    "Cookie: theme=dark; sid=«k»; lang=en",
    "Set-Cookie: session=«k»; Path=/; HttpOnly",
    f"Authorization: Basic ‹{BASIC}›\r\nAccept: */*",
    "user=ci&password=«v»&remember=1",
    'Content-Disposition: form-data; name="password"\r\n\r\n«v»\r\n--x--',
    "machine git.internal\nlogin ci\npassword ‹sunshine›",
    "//registry.internal/:_authToken=«k»",
    f'{{"auths": {{"registry.internal": {{"auth": "‹{BASIC}›"}}}}}}',
    "users:\n- name: ci\n  user:\n    token: «k»\n    client-key-data: ‹" + KEY * 70 + "›\n",
    f"kind: Secret\nmetadata:\n  name: db\ndata:\n  dsn: ‹{BASIC}›\ntype: Opaque",
    f"apiVersion: v1\ndata:\n  dsn: ‹{BASIC}›\nkind: Secret\n",
    "port 6379\nrequirepass ‹sunshine›\n",
    "db:5432:shop:ci:«v»",
    "Signing secret\n«k»",
    "Password:\n\n«v»",
    "API key:\n```\n«k»\n```",
    "signing_key: >-\n  «k»\nissuer: accounts",
    r'{"o": "{\"password\":‹739184›,\"id\":1}"}',
    "a.xml:1:<name>db.password</name>\na.xml:2:<value>«v»</value>",
    "a.txt:1:Mot de passe : «v»",
    "web-1  | - name: SMTP_PASSWORD\nweb-1  |   value: «v»",
    r"out='<key>APIKey</key>\n<string>«k»</string>'",
    rf"out='kind: Secret\ndata:\n  dsn: ‹{BASIC}›\n'",
    "A temporary password is generated for root@localhost: «v»",
    "curl -su ci:«v» https://api.internal",
    '["mysql", "-uroot", "-p«v»"]',
    '{"args": ["psql", "--password", "«v»"]}',
    '{"Name":"/prod/db/password","Type":"SecureString","Value":"«v»"}',
    "postgres://app:‹Ot/ter12›@db/app",
    "<output>MYSQL_PWD=‹Otter12_x›</output>",
    "Login: admin / «v»",
    "page.fill('#password', '«v»')",
    "GET /x?apikey=«k»&q=1 HTTP/1.1",
    "password: ‹BLUEFALCON›\nsecret_key: ‹correct horse battery staple›",
    "DB_PASSWORD=‹Summer(2024)›",
    "user,password\nci,«v»\nqa,‹sunshine›",
]

KEPT = [
    "password: ${MAIL_PASSWORD}",
    "password: {{ secret }}",
    "PASSWORD=$DB_PASSWORD",
    "PASSWORD=$(cat /run/secrets/db)",
    'token = os.getenv("TOKEN")',
    "token = refresh(old)",
    "self.password = password",
    "connect(password=db_pass, token=args.token)",
    "PASSWORD_FILE=/run/secrets/mail",
    "PWD=/home/ci",
    "password: changeme",
    "token: <token>",
    "API_KEY=xxxxxxxx",
    "API_KEY=your-api-key-here",
    '{"password": null, "token": ""}',
    "PASSWORD=\nPORT=a8080b9",
    "password: [SECRET_0123abcd]",
    "password=********",
    "max_tokens: 4096",
    "token_endpoint: https://id.internal/oauth2/token",
    "sort_key: created_at",
    f"next_page_token: {KEY}",
    "secretName: tls-cert-2024",
    "Password:\nAccess denied",
    "ssh -p 2222 ci@host",
    "mysql -u ci -p shop",
    "mkdir -p build2024",
    "--- PASS: TestLogin2024 (0.00s)",
    "password: str",
    "password: The password to log in with.",
    '{"password": {"type": "string", "minLength": 12}}',
    '{"password": "Passwort", "wrong_password": "The password is wrong"}',
    'print("Password: " + given + "!1")',
    "The password is stored with sha256, so use --password instead.",
    "pass `retries=3` to try again",
    "if(e.key!=null){this.flowKey=!0,t.password=n2.value}",
    f"apiVersion: v1\ndata:\n  logo: {BASIC}\nkind: ConfigMap\n",
    '{"password":null,"has_password":true,"id":1}',
    "| Field | Type | Note |\n|---|---|---|\n| password | varchar(255) | Hash |",
    "test,pass,fail\nsuite1,1204,3",
    "u := User{Password: hashedPw1}",
    '{"showPassword": "Afficher"}',
    "PASSWORD=votre_mot_de_passe",
    "https://api.internal:8443/users/@ann",
    "Cookie: theme=dark; lang=en-US",
]


@pytest.mark.parametrize("marked", MASKED)
def test_the_secret_and_nothing_else_is_masked(marked):
    check_marked(marked, "SECRET")


@pytest.mark.parametrize("text", KEPT)
def test_references_stand_ins_and_code_stay(text):
    assert found(text) == []
    assert found(json.dumps({"output": text})) == []


@pytest.mark.parametrize("code", ["\x1b[{}m", "\\u001b[{}m", "\\033[{}m"])
def test_a_colour_code_is_no_part_of_a_value(code):
    red, plain = code.format("1;31"), code.format("0")
    check_marked(f"{red}DB_PASSWORD{plain}={red}«v»{plain}", "SECRET")
    check_marked(f"{red}‹ghp_{KEY}abcd›{plain}", "SECRET")
    check_marked(f"{red}‹kim@example.org›{plain}", "EMAIL_ADDRESS")
    check_marked(f"to ‹kim@{red}example{plain}.org› now", "EMAIL_ADDRESS")
    check_marked(f'{{"out": "{json.dumps(red)[1:-1]}‹kim@example.org›"}}', "EMAIL_ADDRESS")
