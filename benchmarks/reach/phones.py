"""Phone numbers of every region: international, after a label, and in a column."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import phonenumbers
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from benchmarks.reach.layouts import Layouts, spelled
from benchmarks.reach.samples import Sample, fill, read_yaml
from benchmarks.reach.values import shaped
from benchmarks.reach.wrappings import as_sent

INTERNATIONAL = (PhoneNumberFormat.INTERNATIONAL, PhoneNumberFormat.E164)


def phone(region: str, random: Random, international: bool = False) -> str:
    """One of libphonenumber's examples, with other last digits where it stays valid."""
    kinds = (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE)
    example = random.choice([each for kind in kinds if (each := phonenumbers.example_number_for_type(region, kind))])
    ending = shaped("{digit:3}", random)
    varied = phonenumbers.parse(phonenumbers.format_number(example, PhoneNumberFormat.E164)[:-3] + ending)
    number = varied if phonenumbers.is_valid_number(varied) else example
    if international:
        return phonenumbers.format_number(number, random.choice(INTERNATIONAL))
    national = phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL)
    return phonenumbers.normalize_digits_only(national) if random.random() < 0.3 else national


def phones(folder: Path, layouts: Layouts, random: Random, repeats: int) -> Iterator[Sample]:
    frames = read_yaml(folder / "phones.yaml")

    def after_label(region: str, label: str) -> Sample:
        frame = random.choice(frames["labelled"]).replace("LABEL", label)
        return as_sent(fill(frame, lambda _: phone(region, random)), f"after {label}", random)

    def in_column(region: str, label: str) -> Sample:
        style = random.choice(layouts.spellings)
        header = [spelled(each, style) for each in ("id", label, "status")]
        rows = [[str(row), f"«{phone(region, random)}»", random.choice(["open", "done"])] for row in (1, 2)]
        return as_sent(layouts.any(header, rows, "callbacks", random), f"under {label}", random)

    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        frame = random.choice(frames["international"])
        yield as_sent(fill(frame, lambda _, at=region: phone(at, random, True)), f"international {region}", random)
        yield after_label(region, random.choice(frames["labels"]["US"]))
        yield in_column(region, random.choice(frames["labels"]["US"]))
    for region, labels in frames["labels"].items():
        for label in labels * repeats:
            yield after_label(region, label)
            yield in_column(region, label)
