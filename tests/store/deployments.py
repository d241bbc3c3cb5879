"""Real Redis servers in each topology, and the certificates for them."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import quote, urlencode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from redis.crc import key_slot

from tests.support.gateway import eventually
from tests.support.redis_server import RedisServer, free_port

PASSWORD = "hunter2/?#@:%+&é"
SENTINEL_PASSWORD = "hunter3+&"
_LOGIN = f":{quote(PASSWORD, safe='')}@"
_SHARES = [(0, 5460), (5461, 10922), (10923, 16383)]


class Certificates:
    """One self-signed certificate for 127.0.0.1, which serves as authority, server and client."""

    def __init__(self, folder, subject="CN=tests"):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string(subject)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem, public, private = serialization.Encoding.PEM, folder / "certificate.pem", folder / "key.pem"
        public.write_bytes(certificate.public_bytes(pem))
        private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        self.options = {"ssl_ca_certs": str(public), "ssl_certfile": str(public), "ssl_keyfile": str(private)}
        self.settings = [f"tls-ca-cert-file {public}", f"tls-cert-file {public}", f"tls-key-file {private}"]
        self.settings += ["tls-replication yes", "tls-cluster yes"]


class Deployment:
    def __init__(self, folder, certificates):
        self.servers = []
        self._folder, self._certificates = folder, certificates

    def empty(self):
        for master in self.masters:
            master.client.flushall()
            master.client.script_flush()

    def close(self):
        for server in self.servers:
            server.stop()

    def _start(self, *settings, password=PASSWORD, sentinel=False):
        options = {"password": password, "certificates": self._certificates, "sentinel": sentinel}
        self.servers.append(RedisServer(self._folder, *settings, **options))
        return self.servers[-1]

    def _url(self, kind, servers, path, **options):
        scheme = "rediss" if self._certificates else "redis"
        query = urlencode(options | (self._certificates.options if self._certificates else {}), quote_via=quote)
        return f"{scheme}{kind}://{_LOGIN}{','.join(server.host for server in servers)}{path}?{query}"


class Single(Deployment):
    def __init__(self, folder, certificates=None):
        super().__init__(folder, certificates)
        self.masters = [self._start(f'user ann on ">{PASSWORD}" ~handrail:* +@all -@dangerous')]
        self.url = self._url("", self.masters, "/2").replace("//:", "//ann:")


class Sentinels(Deployment):
    def __init__(self, folder, certificates=None, replicated=False):
        super().__init__(folder, certificates)
        login = f'masterauth "{PASSWORD}"'
        self.masters = [master] = [self._start(login)]
        if replicated:
            self.replica = self._start(login, f"replicaof 127.0.0.1 {master.port}")
            eventually(lambda: self.replica.client.info("replication")["master_link_status"] == "up")
        watch = [f"monitor main 127.0.0.1 {master.port} 1", f'auth-pass main "{PASSWORD}"']
        settings = [f"sentinel {line}" for line in watch]
        self.sentinels = [self._start(*settings, password=SENTINEL_PASSWORD, sentinel=True) for _ in range(2)]
        self.url = self._url("+sentinel", self.sentinels, "/main/1", sentinel_password=SENTINEL_PASSWORD)


class Cluster(Deployment):
    def __init__(self, folder, certificates=None):
        super().__init__(folder, certificates)
        self.masters, buses = self.servers, []
        for first, last in _SHARES:
            bus = free_port()
            node = self._start("cluster-enabled yes", f"cluster-port {bus}", f"cluster-config-file nodes-{bus}.conf")
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", len(self.masters))
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, last)
            for port, other_bus in buses:
                node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", port, other_bus)
            buses.append((node.port, bus))
        eventually(self.is_up)
        self.url = self._url("+cluster", self.masters[:2], "")

    def is_up(self):
        return all(node.client.cluster("info")["cluster_state"] == "ok" for node in self.masters)

    def tag_on(self, position):
        """A hash tag whose slot was given to the master in that place."""
        first, last = _SHARES[position]
        return next(str(number) for number in range(100) if first <= key_slot(b"%d" % number) <= last)
