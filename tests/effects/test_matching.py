"""What a rule that restricts may match, and what a rule that allows surely does."""

import re
import tomllib

import pytest

from handrail.effects.files import DATA
from handrail.effects.matching import PACKS, Matcher
from tests.effects.judging import MATCHERS, of_command

SURE, MAYBE, NO = (True, True), (True, False), (False, False)
FEATURE = {"run": ["git push origin feature/*"]}


@pytest.mark.parametrize(
    ("rule", "command", "expected"),
    [
        (FEATURE, "git push origin feature/a", SURE),
        (FEATURE, "/usr/bin/git -C sub push -u origin feature/a feature/b --quiet", SURE),
        (FEATURE, "git push origin feature/a main", MAYBE),
        (FEATURE, "git push origin feature/a --force", MAYBE),
        (FEATURE, "git push -uf origin feature/a", MAYBE),
        (FEATURE, "git push --tags origin feature/a", MAYBE),
        (FEATURE, "git -c remote.origin.url=x push origin feature/a", MAYBE),
        (FEATURE, "git push origin feature/a:main", MAYBE),
        (FEATURE, "git push origin feature/$x", MAYBE),
        (FEATURE, "./git push origin feature/a", MAYBE),
        (FEATURE, "PATH=. git push origin feature/a", MAYBE),
        (FEATURE, "git push origin +feature/a", NO),
        (FEATURE, "git push origin main", NO),
        ({"run": ["git push"]}, "git push origin main", SURE),
        ({"run": ["git push"]}, "git --no-pager stash push", NO),
        ({"run": ["git push"]}, "git commit -m push", NO),
        ({"run": ["git push --force"]}, "git push origin --force", SURE),
        ({"run": ["rm -rf build"]}, "rm -f -r build", SURE),
        ({"run": ["rm -rf build"]}, "rm -rf build src", MAYBE),
        ({"run": ["rm -rf build"]}, "rm -rf src build", MAYBE),
        ({"run": ["kubectl -n dev delete"]}, "kubectl delete pod a -n prod", NO),
        ({"run": ["tool deploy"]}, "tool --region eu deploy", MAYBE),
        ({"run": ["./test.sh"]}, "./test.sh a", SURE),
        ({"read": ["**/.env.production"]}, "cat a/.env.production", SURE),
        ({"read": ["**/.env.production"]}, "cat .env*", MAYBE),
        ({"read": ["**/.env.production"]}, "cat .ENV.production", MAYBE),
        ({"read": ["**/.env.production"]}, 'cat "$file"', MAYBE),
        ({"read": ["**/.env.production"]}, "grep -r KEY .", MAYBE),
        ({"read": ["**/.env.production"]}, "find . -type f | xargs cat", MAYBE),
        ({"read": ["**/.env.production"]}, 'cat * .env "$dir/a.txt"; grep -r KEY src', NO),
        ({"read": ["secrets/*.key"]}, "tar cf /tmp/a ~", MAYBE),
        ({"read": ["~/notes"]}, "cat /home/dev/notes/a", SURE),
        ({"read": ["~/notes"]}, "cat /home/other/notes/a", MAYBE),
        ({"write": ["src/**"]}, "touch /home/dev/app/src/a/b", SURE),
        ({"write": ["src/**"]}, "touch src/../a /src/a", NO),
        ({"delete": ["data/*.db"]}, "rm -r data", MAYBE),
        ({"fetch": ["*.example.com"]}, "curl HTTPS://a.Example.com.:8/x", SURE),
        ({"fetch": ["*.example.com"]}, "curl example.com", MAYBE),
        ({"fetch": ["*.example.com"]}, 'curl "https://$a.example.com"', MAYBE),
        ({"fetch": ["*.example.com"]}, "curl https://a.example.com@b.test/a.example.com", NO),
        ({"opaque": True}, "$a", SURE),
    ],
)
def test_what_may_match_and_what_surely_does(rule, command, expected):
    matcher, effects = Matcher(**rule), of_command(command).all
    assert tuple(any(matcher.match(effect, may) == "" for effect in effects) for may in (True, False)) == expected


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"pack": ["destructiv"]}, "did you mean 'destructive'"),
        ({"run": [" "]}, "names no program"),
        ({"run": ["echo 'a"]}, "not closed"),
        ({"run": ["curl * | sh"]}, "no pipe"),
        ({"read": [""]}, "is empty"),
        ({"fetch": ["https://example.com/"]}, "a host alone"),
    ],
)
def test_a_bad_pattern_names_its_cause(rule, cause):
    with pytest.raises(ValueError, match=cause):
        Matcher(**rule)


@pytest.mark.parametrize("pack", PACKS)
def test_every_pattern_of_a_pack_can_match_and_says_what_to_do(pack):
    for rule in tomllib.loads((DATA / f"packs/{pack}.toml").read_text())["rule"]:
        assert rule["instead"].endswith(".")
        for program, *words in (pattern.split() for pattern in rule.get("run", ()) if pattern != "*"):
            example = " ".join(re.sub(r"[*?]", "x", word.split("|")[0]) for word in words if word != "...")
            for name in program.split("|"):
                told = [MATCHERS[pack].match(effect, True) for effect in of_command(f"{name} {example}").all]
                assert any(told), f"{name} {example}"


@pytest.mark.parametrize(("path", "cause"), [("~", "outside the project"), (".", "the whole project")])
def test_a_refusal_says_what_would_be_deleted(path, cause):
    assert cause in Matcher(pack=["destructive"]).match(of_command(f"rm -rf {path}").all[-1], may=True)
