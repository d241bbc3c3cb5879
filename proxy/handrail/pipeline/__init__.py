"""The path of a call through the stages, and everything that a stage works with."""

from handrail.dialects.base import Traffic
from handrail.dialects.events import Channel
from handrail.pipeline.call import Call
from handrail.pipeline.reply import Reply
from handrail.pipeline.stage import ModelHandler, Phase, RefusingStage, Stage

__all__ = ["Call", "Channel", "ModelHandler", "Phase", "RefusingStage", "Reply", "Stage", "Traffic"]
