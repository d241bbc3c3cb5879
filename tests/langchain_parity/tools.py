"""The agent's tools. Each run gets its own, which note their calls."""

from functools import wraps

from tests.support.media import IMAGES


class Tools:
    def __init__(self):
        self.ran, self.results = [], set()

    def get(self, name):
        function = getattr(self, name)

        @wraps(function)
        def noted(**arguments):
            self.ran.append((name, arguments))
            result = function(**arguments)
            self.results.update([result] if isinstance(result, str) else ())
            return result

        return noted

    def weather(self, city: str):
        """Gives the forecast for a city."""
        return f"It is sunny in {city}."

    def send_email(self, to: str):
        """Sends the report to an address."""
        return "It was sent."

    def delete_file(self, path: str):
        """Deletes a file for good."""
        return "It was deleted."

    def archive_file(self, path: str):
        """Moves a file to cold storage."""
        return "It was archived."

    def find_contact(self, name: str):
        """Looks up a colleague."""
        return f"{name} is at bob@example.org since the brawl."

    def read_page(self, number: int):
        """Reads one page of the manual."""
        return f"Page #{number}." + " fox" * 500

    def screenshot(self):
        """Shows the screen."""
        return [IMAGES["chat"]]

    def fetch_price(self, fails: int):
        """Asks a service that is often down."""
        if sum(name == "fetch_price" for name, _ in self.ran) <= fails:
            raise ConnectionError("The service is down")
        return "It costs 12."
