"""Sets of people's details: tables, vCards, and id numbers after a label."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

from faker import Faker

from benchmarks.reach.layouts import Layouts, spelled
from benchmarks.reach.phones import phone
from benchmarks.reach.samples import Sample, fill, read_lines, read_yaml
from benchmarks.reach.values import shaped
from benchmarks.reach.wrappings import as_sent

NAMES = (["given", "family"], ["full"])
DETAILS = ["birth", "street", "phone", "id"]
FILLERS = {"row": "{nonzero:1}{digit:3}", "status": "{active|pending|closed}", "total": "{nonzero:2}.{digit:2}"}


class Language:
    """One file of frames/languages: its labels, and values from its Faker locale."""

    def __init__(self, path: Path, random: Random) -> None:
        self.name, self.data, self.random = path.stem, read_yaml(path), random
        self.faker = Faker(self.data["locale"])
        self.faker.seed_instance(random.random())

    def made(self, shape: str) -> str:
        return shaped(self.faker.parse(shape), self.random).replace("\n", ", ")

    def birthday(self) -> date:
        return date(1945, 1, 1) + timedelta(self.random.randrange(22_000))

    def value(self, field: str) -> str:
        if field == "phone":
            return phone(self.data["locale"][-2:], self.random, self.random.random() < 0.25)
        shapes = {
            "given": "{{first_name}}",
            "family": "{{last_name}}",
            "full": "{{first_name}} {{last_name}}",
            "street": "{{street_address}}",
            "city": "{{city}}",
            "postcode": "{{postcode}}",
        }
        return self.made((shapes | self.data.get("shapes", {}))[field])

    def column(self, field: str, length: int) -> list[str]:
        """A label, and then marked cells."""
        if field == "id":
            labels, shape = self.random.choice(list(self.data["ids"].items()))
            return [self.random.choice(labels.split(", ")), *(f"«{self.made(shape)}»" for _ in range(length))]
        if field in FILLERS:
            cells = [self.made(FILLERS[field]) for _ in range(length)]
        elif field == "birth":
            style = self.random.choice(self.data["dates"])
            cells = [f"«{self.birthday().strftime(style)}»" for _ in range(length)]
        else:
            marks = "‹{}›" if field == "city" else "«{}»"
            cells = [marks.format(self.value(field)) for _ in range(length)]
        return [self.random.choice(self.data["labels"][field]), *cells]


def read_languages(folder: Path, random: Random) -> list[Language]:
    return [Language(path, random) for path in sorted(folder.glob("languages/*.yaml"))]


def tables(name: str, languages: list[Language], layouts: Layouts, random: Random, repeats: int) -> Iterator[Sample]:
    for language in languages * repeats:
        fields = random.choice(NAMES) + random.sample(DETAILS, random.randint(2, 4))
        fields += random.sample([*FILLERS, "city"], random.randint(1, 3))
        random.shuffle(fields)
        length, style = random.randint(1, 5), random.choice(layouts.spellings)
        labels, *rows = map(list, zip(*(language.column(field, length) for field in fields), strict=True))
        header = [spelled(label, style) for label in labels]
        table = random.choice(["customers", "members", "import_batch", "t1"])
        yield as_sent(layouts.write(name, header, rows, table, random), language.name, random)


def vcards(folder: Path, languages: list[Language], random: Random) -> Iterator[Sample]:
    for frame in read_lines(folder / "vcards.txt"):
        for language in languages:
            values = {field: language.value(field) for field in ("given", "family", "full", "phone")}
            born = language.birthday()
            values |= {"street": language.value("street").replace(",", "\\,")}
            values |= {"birth": born.isoformat(), "compact_birth": f"{born:%Y%m%d}"}
            values |= {"international": phone(language.data["locale"][-2:], random, True).replace(" ", "-")}
            marked = fill(frame, values.__getitem__)
            for field in ("city", "postcode"):
                marked = marked.replace(f"‹{field}›", f"‹{language.value(field)}›")
            yield as_sent(marked, frame, random)


def id_numbers(languages: list[Language], layouts: Layouts, random: Random, repeats: int) -> Iterator[Sample]:
    for language in languages * repeats:
        for labels, shape in language.data["ids"].items():
            for label in labels.split(", "):
                sentence = random.choice(language.data["sentences"]).replace("LABEL", label)
                yield as_sent(sentence.replace("«id»", f"«{language.made(shape)}»"), label, random)
                header = [spelled(each, random.choice(layouts.spellings)) for each in ("id", label)]
                yield as_sent(
                    layouts.any(header, [["7", f"«{language.made(shape)}»"]], "checks", random), label, random
                )
