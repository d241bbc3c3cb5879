from argparse import Namespace

from handrail.api.stage import spec_of
from handrail.cli import CommandError
from handrail.errors import NotInstalled
from handrail.models.catalog import Model
from handrail.policy.loading import Source


def run(options: Namespace) -> None:
    policy = Source(options.policy, checks_machine=False).load()
    models = dict.fromkeys(model for stage in policy.all_stages for _, model in spec_of(stage).local_models)
    if not models:
        print(f"{options.policy} names no model that runs in Handrail.")
    for model in models:
        try:
            print(f"{model.name}: {_installed(model)}")
        except SystemExit:  # spaCy exits on failure, after printing the cause.
            raise CommandError(f"{model.name} could not be installed by spaCy.") from None
        except Exception as error:
            raise CommandError(f"{model.name} could not be installed: {error}") from None


def _installed(model: Model) -> str:
    try:
        return f"already there ({model.locate()})"
    except NotInstalled:
        model.install()
        return f"installed ({model.locate()})"
