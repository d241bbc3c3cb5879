"""All that a stage may touch."""

from handrail.api.approving import ask_person
from handrail.api.arguments import Unreadable, exact_arguments, without_rounding
from handrail.api.call import ApprovalTerms, Call, MaskedTexts, Masker, OfferedTool
from handrail.api.conditions.condition import Condition
from handrail.api.conditions.variables import NAMES, TOP_NAMES, variables
from handrail.api.decorators import (
    after_agent,
    after_model,
    after_tool,
    before_agent,
    before_model,
    before_tool,
    dynamic_prompt,
    wrap_model_call,
    wrap_tool_call,
)
from handrail.api.filters.endings import EndChoices
from handrail.api.filters.error_guard import error_as_reply, redacted_error
from handrail.api.filters.holdback import MatchAction
from handrail.api.filters.rewrite import Rewrite
from handrail.api.filters.whole_texts import RewriteWhole
from handrail.api.globs import named_by
from handrail.api.helper import Helper, HelperFailed, asking
from handrail.api.limit import CallLimit
from handrail.api.masking import PLACEHOLDER_NAME, TextEdit, mask_outbound, masked_json
from handrail.api.options import (
    ROLES_AT,
    Count,
    Delay,
    Duration,
    ErrorKinds,
    Folder,
    Globs,
    Headers,
    JsonObject,
    LargeSize,
    LocalModel,
    ModelName,
    Name,
    NonEmptyText,
    OneOrMore,
    Options,
    OutputSize,
    Pattern,
    Size,
    UnknownName,
    Url,
    Window,
    check_model_name,
    check_url,
    either_or_both,
    files_of,
    folder_of,
    local_model_in,
)
from handrail.api.prose import clipped, lines_of
from handrail.api.refusals import refuse, report_failure, withhold
from handrail.api.reply import Reply
from handrail.api.resources import Closer
from handrail.api.retrying import RetryingStage
from handrail.api.scheduling import TimeSlice, scan_in_thread
from handrail.api.spec import Phase, StageSpec, ToolPhase
from handrail.api.stage import ModelHandler, ModelOutcome, SpecFromOptions, Stage, ToolFilter, ToolObserver, spec_of
from handrail.api.stage_cache import StageCache
from handrail.api.text_filter import TextFilter
from handrail.api.tool_call import Result, ToolCall, ToolHandler, ToolOutcome, skipped
from handrail.api.toolset import Toolset
from handrail.api.usage import UsageTracker
from handrail.api.verdicts import VERDICTS, Ask, Deny, End, Skip, ToolAction, unreadable
from handrail.dialects import tokens
from handrail.dialects.attachments import TextFile
from handrail.dialects.base import Traffic
from handrail.dialects.charsets import decoded
from handrail.dialects.deferring import deferring
from handrail.dialects.endings import is_refusal
from handrail.dialects.events import Batch, Channel, Copy, Text, is_last
from handrail.dialects.marks import cache_marks
from handrail.dialects.media import MediaKind, without_media
from handrail.dialects.parts import Message, Origin, Part, Role, Slot, ToolUse, mapping, sequence, strings
from handrail.dialects.pauses import PausedTurn, is_paused
from handrail.dialects.registry import EMBEDDINGS
from handrail.dialects.repairs import without_arguments
from handrail.dialects.repeats import ReplyCaching
from handrail.dialects.tools import ToolSpec
from handrail.dialects.transcript import Transcript
from handrail.dialects.usage import Tokens
from handrail.dialects.view import View
from handrail.errors import HandrailError, NotInstalled, Refusal, Unavailable, UpstreamError, UpstreamSkipped, first_of
from handrail.sessions.keyring import Keyring
from handrail.sessions.session import Session, SessionConfig
from handrail.store.base import MAX_SESSION_VALUES, Charge, Draw, Quota, Spent, StoreDown
from handrail.telemetry import log
from handrail.telemetry.metrics import safe_label
from handrail.telemetry.record import COST_UNITS
