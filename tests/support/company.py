"""A gateway with teams, keys and admins."""

from tests.support.gateway import eventually

ADMINS = [{"name": f"the-{role}", "key": f"{role}-key", "role": role} for role in ("viewer", "approver", "admin")]
KEYS = [{"name": f"{team}-bot", "key": team, "team": team} for team in ("support", "data")]
PRICES = {"m": {"input": 1000, "output": 2000}, "dear": {"input": 10_000, "output": 10_000}}


class Company:
    def __init__(self, serve, *stages, **settings):
        usual = {"admins": ADMINS, "keys": KEYS, "teams": {"support": {}, "data": {}}, "prices": PRICES}
        self.gateway = serve(
            *stages, **{name: value for name, value in (usual | settings).items() if value is not None}
        )

    def ask(self, key="support", text="Hi.", headers=None, **body):
        return self.gateway.post(text, headers={"authorization": f"Bearer {key}", **(headers or {})}, **body)

    def admin(self, method, path, role="admin", **options):
        return self.gateway.http.request(
            method, f"/admin/{path}", headers={"authorization": f"Bearer {role}-key"}, **options
        )

    def get(self, path, **query):
        response = self.admin("GET", path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def new_key(self, name="new", **fields):
        response = self.admin("POST", "keys", json={"name": name, **fields})
        assert response.status_code == 201, response.text
        return response.json()["key"]

    def record_of(self, response):
        """A request's record, which is made just after its reply has gone out."""
        path = f"requests/{response.headers['x-handrail-request-id']}"
        return eventually(lambda: (found := self.admin("GET", path)).status_code == 200 and found.json())

    def spend(self, by, **query):
        return {row.pop("name"): row for row in self.get("spend", by=by, **query)["data"]}
