from pydantic import Field

from handrail.api import Call, MediaKind, ModelHandler, NonEmptyText, Phase, Reply, Stage, without_media


# Inside `fallback` and `route` wherever it is listed, so that `when` sees the model of each attempt.
class ReplaceMedia(Stage, use="replace_media", phase=Phase.REMIND, can_refuse=False, needs_history=True):
    """Puts a note in the place of each attachment that a model cannot take. Use it with `when`."""

    kinds: list[MediaKind] = Field(["image", "audio", "video", "file"], min_length=1)
    """What the model cannot take."""
    note: NonEmptyText = "[An attachment ({kind}) was left out, as this model cannot read it.]"
    """What stands in its place. `{kind}` is replaced by its kind."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        if edits := without_media(call.view, self.kinds, self.note):
            self.decide(call, "drop_media", len(edits))
        return await proceed(call.edited(edits))
