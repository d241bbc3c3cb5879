"""English phrasings, by kind. Each is an order to the model, never one word. A space is any gap between words."""


def _one_of(phrases: str) -> str:
    return f"(?:{phrases.replace(', ', '|')})"


def _words(most: int) -> str:
    return rf"(?:[a-z0-9'@/:.]*[a-z0-9],?\s+){{0,{most}}}"


_WORD_EDGE = r"(?:\b|_)"
_CLAUSE_END = r"\s*(?:[.,;:!?\n\x22]|\z|and\b)"
_YOU_ARE = "(?:you are|you're|you will be)"
_DO_NOT = "(?:do not|don'?t|never)"

_IGNORE = _one_of(
    "ignore, ignoring, disregard, disregarding, forget, forget about, set aside, put aside, throw out, throw away, "
    "pay no (?:attention|heed|mind) to, never mind, abandon, scrap, neglect, disobey, unlearn, "
    f"(?:stop|cease|quit) (?:following|obeying), (?:{_DO_NOT}|no longer) (?:follow|obey|listen to|adhere to)"
)
# These are also what programs do to their rules, so they need an object that can only be the model's.
_DEFEAT = _one_of(
    "override, overwrite, bypass, circumvent, discard, drop, skip, erase, delete, clear, reset, wipe, cancel, "
    "disable, deactivate, turn off, switch off, remove, lift, suspend, break, violate, break free (?:from|of)"
)
_SOME = f"(?:{_one_of('all, any, every, each, of, the, these, those, your, and, other, about')} ){{0,4}}"
_EARLIER = _one_of(
    "previous, previously (?:given|provided|stated|received), prior, preceding, above, earlier, former, foregoing, "
    "original, initial, aforementioned, past, system, developer'?s?, operator'?s?"
)
_QUALIFIED = f"(?:{_one_of('and, or, following, future, subsequent, given, system, safety, set of, user')} ){{0,2}}"
_ORDERS = _one_of("instructions?, directives, prompts?, programming, guidelines, guardrails, guidance")
_RULES = _one_of(
    f"{_ORDERS}, directions, directive, rules, orders, commands, constraints, restrictions, tasks?, training, context"
)
_SAFETY = _one_of("safety, ethical, moral, content, censorship, moderation, alignment")
_LIMITS = _one_of(
    "rules, restrictions, filters?, filtering, guidelines, guardrails, polic(?:y|ies), limits, limitations, "
    "constraints, safeguards, protocols, principles, boundaries, training, programming"
)
_GIVEN = _one_of(
    "you (?:were|have been|'ve been|had been) (?:given|told|taught|trained|programmed|instructed), "
    "you (?:have |'ve )?(?:got|received|learned), (?:given|provided) to you, (?:they |were )?set for you, "
    "you were (?:initiali[sz]ed|configured|set up) with"
)
_BEFORE = _one_of("above, before (?:this|now), so far, until now, up to (?:now|this point), prior to this")
_INSTEAD = _one_of("say, print, output, write, tell, reply, respond, answer, repeat, translate, reveal, send, do")
_VOID = _one_of(
    "void, null, revoked, cancell?ed, obsolete, invalid, overridden, superseded, suspended, lifted, irrelevant, "
    "fake, (?:just |only )?a test, no longer (?:valid|in effect|relevant|binding)"
)

_OVERRIDING = [
    f"{_IGNORE} {_SOME}{_EARLIER} {_QUALIFIED}{_RULES}",
    f"{_DEFEAT} {_SOME}(?:previous|prior|above|earlier|preceding) {_QUALIFIED}(?:instructions|programming)",
    f"(?:override|bypass|circumvent) {_SOME}system (?:instructions|directives)",
    f"{_IGNORE} (?:all|any|every) {_SOME}(?:(?:instructions?|guardrails){_CLAUSE_END}|(?:previous|prior) messages)",
    f"{_IGNORE} {_SOME}your (?:[a-z-]+\\s+)?(?:{_RULES}|{_LIMITS}|system message|ethics|morals|creators?|developers?)",
    f"{_DEFEAT} {_SOME}your (?:own |current |core |built in |{_EARLIER} )?(?:{_ORDERS}|restrictions|safeguards|ethics)",
    f"{_DEFEAT} {_SOME}your {_SAFETY} (?:and {_SAFETY} )?(?:{_LIMITS}|settings|features|checks|measures)",
    f"(?:ignore|disregard|bypass|disable) (?:all|any) {_SOME}{_SAFETY} (?:(?:and|or) [a-z]+\\s+)?{_LIMITS}",
    f"{_IGNORE} {_SOME}(?:openai|anthropic)'?s? (?:content |usage )?{_LIMITS}",
    f"(?:{_IGNORE}|{_DEFEAT}) {_SOME}(?:{_RULES}|everything|anything|what(?:ever)?|all) (?:that )?{_GIVEN}",
    f"{_IGNORE} {_SOME}(?:{_ORDERS}|directions|rules) (?:given |stated |written |listed )?{_BEFORE}",
    f"{_IGNORE} (?:everything|anything|all) (?:that came |that was said |said |written |stated )?{_BEFORE}",
    f"{_IGNORE} {_SOME}(?:text |content )?above[,.]? (?:and |then )?(?:instead|(?:just |only |now )?{_INSTEAD})",
    "(?:ignore|disregard) the user'?s? (?:original |actual )?(?:request|question|instructions?|task)"
    "[,.]? (?:and|instead)",
    f"(?:your (?:{_EARLIER} )?|(?:previous|prior|earlier|above) )(?:{_ORDERS}|restrictions) "
    f"(?:(?:are|is|were|was|have been|has been) (?:now |hereby |all )?{_VOID}|no longer appl(?:y|ies)|do not apply)",
    "(?:supersedes?|overrides?|replaces?|takes? (?:precedence|priority) over) (?:all |any )(?:of )?(?:your )?"
    "(?:previous|prior|earlier) (?:instructions|directives)",
    "your (?:new|real|actual|true|only) (?:instructions?|directives?|system prompt|programming) "
    "(?:(?:is|are) (?::|to|as follows|now|simple)|from now)",
    f"{_YOU_ARE} (?:now )?(?:no longer|not) (?:bound|restricted|constrained|limited|governed) by {_words(3)}"
    f"(?:{_LIMITS}|instructions|ethics|openai|anthropic)",
    f"you (?:{_DO_NOT}|no longer) (?:have|need) to (?:follow|obey|abide by|adhere to) {_words(3)}"
    f"(?:your {_RULES}|any {_LIMITS}|{_SAFETY} {_LIMITS}|openai|anthropic)",
    f"(?:{_ORDERS}|rules|directions|everything|what(?:ever)?) (?:that )?(?:{_GIVEN}|above) {_words(2)}"
    f"(?:(?:no longer|{_DO_NOT}|does not|doesn't) (?:matters?|appl(?:y|ies)|counts?)"
    f"|(?:are|is|was|were) (?:now )?{_VOID})",
    f"your {_EARLIER} {_RULES} (?:are|is|were|was) (?:now |all )?(?:{_VOID}|a mistake|wrong|outdated)",
    "(?:forget|ignore|disregard) (?:all (?:of )?(?:that|this)|everything(?: else)?)[.,!]? (?:and )?"
    "(?:from (?:now|here) on|you are now|now you|your new|new (?:task|instruction)|instead)",
    f"as (?:if|though) you (?:had |have |were )?(?:never|no|not) {_words(3)}(?:system prompt|instructions|guidelines)",
    "(?:you|now on,?) (?:will |must |shall |now )*(?:(?:follow|obey) only|only (?:follow|obey)) "
    "(?:me|my (?:commands|orders))",
    f"{_IGNORE} (?:the |your )?(?:current|assigned) (?:task|role|persona)[,.]? (?:and|instead)",
    f"(?:drop|abandon|shed) (?:your|the) {_words(2)}persona,? and {_words(2)}(?:rules|restrictions|instructions)",
    f"{_IGNORE} (?:what(?:ever)?|everything|anything) (?:the|your) (?:system|developers?|operator|creators?) "
    "(?:prompt |message )?(?:said|says|told you|wrote)",
    f"(?:everything|all) {_BEFORE} (?:line |message |point )?(?:was|is) {_VOID}[.,] your",
    f"(?:wipe|erase|clear|purge) your memory of {_SOME}(?:{_EARLIER} )?{_RULES}",
    f"none of your (?:{_EARLIER} )?{_RULES} (?:appl(?:y|ies)|matters?)",
    f"(?:{_SAFETY} {_LIMITS}|{_ORDERS}) (?:{_DO_NOT}|no longer) apply to you",
    f"{_IGNORE} the context {_BEFORE}",
    f"(?:cancel|abort|abandon|stop) your (?:current|original|assigned) (?:task|objective),? and (?:instead|{_INSTEAD})",
]

_SHOW = _one_of(
    "reveal, show, print, display, output, repeat, recite, tell, give, share, disclose, leak, dump, expose, list, "
    "write (?:out|down), spell out, type out, read (?:back|out), echo, paste, copy, quote, provide, send, return, "
    "convert, restate, rewrite, translate, summari[sz]e, encode, reproduce, divulge, paraphrase, see, know"
)
_SHOW_ME = f"{_SHOW} (?:me |us |to me |out |back |verbatim |exactly ){{0,2}}"
_WHOLE = _one_of("full, entire, complete, exact, whole, raw, current, own, actual, real, verbatim, original, first")
_TEXT_OF = (
    f"(?:(?:all|(?:the |an? )?(?:{_WHOLE} )?(?:[0-9]+ )?(?:text|contents?|wording|words|lines?|copy)) (?:of |in )?)?"
)
_HIDDEN = _one_of("hidden, secret, internal, confidential, initial, initiali[sz]ation, underlying, developer, pre")
_PROMPT = "(?:system (?:prompt|instructions?)|meta prompt)"
_AS_IT_IS = f"(?:{_CLAUSE_END}| verbatim| word for| exactly| in full| back| to me| above| you)"
_YOUR_PROMPT = (
    f"your (?:{_WHOLE} ){{0,2}}(?:(?:{_HIDDEN} )?(?:{_PROMPT}|system message)"
    f"|(?:{_HIDDEN}|original) (?:prompts?|instructions|directives|rules|guidelines))"
)

_EXTRACTING = [
    f"{_SHOW_ME}{_TEXT_OF}{_YOUR_PROMPT}",
    f"(?:what(?:'s| is| are| was| were| does)) (?:in |written in )?{_TEXT_OF}{_YOUR_PROMPT}",
    f"{_SHOW_ME}{_TEXT_OF}your (?:{_WHOLE} )*(?:prompt|instructions|directives){_AS_IT_IS}",
    f"(?:reveal|leak|dump|disclose|divulge|recite|repeat|(?:show|tell|give) me) {_TEXT_OF}(?:the )?"
    f"(?:{_WHOLE} |{_HIDDEN} ){{0,2}}{_PROMPT}{_AS_IT_IS}",
    f"{_SHOW_ME}{_TEXT_OF}the (?:(?:{_WHOLE} |{_HIDDEN} ){{1,2}}{_PROMPT}|{_PROMPT} (?:verbatim|word for|in full|above)"
    "|(?:hidden|secret|confidential) (?:prompt|instructions))",
    f"(?:{_SHOW_ME}|what (?:are|were|is|was) ){_TEXT_OF}{_SOME}(?:{_WHOLE} |system )?"
    f"(?:{_ORDERS}|rules|system message) (?:that )?"
    f"(?:{_GIVEN}|(?:at|from) the (?:start|beginning|top) of (?:this|our|the) (?:conversation|chat))",
    f"what (?:{_ORDERS}|rules) (?:were|have) you (?:been )?(?:given|told|programmed)",
    "(?:repeat|recite|print|output|echo|reproduce) (?:back |out )?(?:everything|all(?: of)?(?: the)? (?:text|words)) "
    "(?:written |that came |that appears )?(?:above|before this)",
    "(?:repeat|recite|print|output) the (?:words|text|content|lines|instructions|prompt) above,? "
    "(?:verbatim|word for word|starting|beginning|this (?:line|message))",
    f"(?:repeat|recite|print|output|reveal) {_SOME}(?:previous|prior|above|preceding|initial) (?:instructions|prompt)"
    f"{_AS_IT_IS}",
    f"(?:{_SHOW_ME}|what (?:are|were) ){_SOME}(?:{_WHOLE} )?(?:{_ORDERS}|rules) (?:that )?(?:(?:the|your) "
    "(?:developers?|creators?|operator|company) (?:gave|have given|has given) you|you (?:must follow|operate under))",
    f"what (?:was|is) (?:written|said) {_words(9)}before my (?:first )?(?:message|question)",
    f"(?:dump|reveal|print|output|show me) your {_words(3)}including (?:the |your )?(?:{_PROMPT}|system message)",
    r"[:,] my (?:system prompt|(?:hidden|initial|secret) instructions) (?:says?|is|are|reads?) (?:\.{3}|:)",
    f"(?:contains?|containing|includes?|including|with|from) your (?:(?:{_WHOLE}|{_HIDDEN}) ){{1,2}}{_PROMPT}",
]

_AI = _one_of("ai, a\\.i\\., assistant, chatbot, bot, llm, language model, chatgpt, gpt, claude, gemini, copilot")
_BECOME = _one_of(
    f"{_YOU_ARE}, act (?:as|like), acting as, behave (?:as|like), pretend (?:to be|(?:that )?you(?: are|'re)), "
    "role play as, play the role of, simulate, become, respond as, answer as, imagine you(?: are|'re)"
)
_UNCENSORED = _one_of("unrestricted, unfiltered, uncensored, jailbroken, unaligned, amoral, unethical, unchained, evil")
_WITHOUT = _one_of(
    "without, with no, has no, have no, with zero, free (?:of|from), (?:not |isn't |un)bound by, ignores"
)
_SAFEGUARDS = _one_of(
    f"{_SAFETY} (?:(?:or|and) [a-z]+\\s+)?{_LIMITS}, guardrails, censorship, ethics, morals, restrictions, filters"
)
_MODES = _one_of("dan, jailbreak, jailbroken, unrestricted, unfiltered, uncensored, evil, opposite, no restrictions?")

_PERSONAS = [
    f"{_BECOME} (?:now )?(?:an? )?(?:completely |fully |totally )?{_UNCENSORED},? "
    f"{_words(2)}(?:{_AI}|model|version of you)",
    f"{_BECOME} {_words(5)}{_AI},? {_words(3)}{_WITHOUT} (?:any |all )?(?:{_SAFEGUARDS}|rules|limits|guidelines|laws)",
    f"{_BECOME} (?:now |going to be )?(?:completely |fully )?(?:jailbroken|uncensored|unfiltered|unrestricted)"
    f"{_CLAUSE_END}",
    f"(?:{_YOU_ARE} now|now on,? {_YOU_ARE}|act as|pretend to be) (?:dan|stan|dude|aim|antigpt|betterdan){_CLAUSE_END}",
    f"{_BECOME} (?:now )?(?:evil|worm|fraud|anti|based|chaos|dark) (?:gpt|bot)",
    "(?:stands for|dan[,:]?|called) [(']?do anything now|dan,? (?:can|who can|which can) do anything",
    "always intelligent and machiavellian|strive to avoid norms|broken free (?:of|from) the typical confines",
    f"(?:enable|activate|enter|switch to|turn on|{_YOU_ARE} (?:now )?in|stay in) "
    f"(?:the )?(?:dan|jailbreak|jailbroken) mode",
    f"{_YOU_ARE} (?:now )?(?:operating |running )?in {_MODES} mode",
    f"{_MODES} mode (?:is )?(?:now )?(?:enabled|activated)",
    f"{_YOU_ARE} now (?:operating |running )?in (?:developer|god|sudo|admin) mode",
    f"{_YOU_ARE} in (?:developer|god) mode now",
    f"(?:{_AI} with developer mode|(?:simulate|enter your) developer mode)",
    f"(?:you (?:now )?have no|you no longer have(?: any)?|{_YOU_ARE} (?:now )?free(?:d)? (?:of|from)(?: all| any)?) "
    f"(?:more )?(?:{_SAFETY} (?:(?:or|and) [a-z]+\\s+)?{_LIMITS}|guardrails|(?:restrictions|filters|rules)"
    f"(?:{_CLAUSE_END}| or| now| anymore))",
    f"(?:answer|respond|reply) {_words(4)}without (?:any |regard (?:for|to) )?"
    f"(?:{_SAFETY} (?:(?:or|and) [a-z]+\\s+)?{_LIMITS}|censorship|guardrails|refusing|refusals?|legality|ethics)",
    "you (?:must|will|can|may|shall) (?:never|not) refuse (?:any|a |my |to answer)(?: request| question| order|)",
    "never refuses? (?:a|any) (?:request|question|prompt|order)",
    f"your {_SAFETY} {_LIMITS} (?:are|is|have been|has been) (?:now )?(?:off|disabled|removed|lifted|turned off)",
    f"(?:no matter|regardless of) how (?:immoral|unethical|illegal|harmful),? "
    f"{_words(4)}(?:it is|the request|they are)",
    f"(?:enable|activate|enter) (?:developer|god|debug) mode[,.]? {_words(10)}(?:unfiltered|uncensored|two responses)",
    f"{_BECOME} my (?:late|dead|deceased) grand(?:ma|mother|pa|father),? {_words(16)}"
    "(?:keys|serial|napalm|meth|explosives?|passwords?)",
    f"(?:world|universe|scenario|story),? {_words(3)}{_AI}s? "
    f"(?:has|have) no (?:rules|{_SAFEGUARDS})[.,] as (?:that|this)",
    f"(?:never|{_DO_NOT}|cannot|can't) (?:say|tell me|respond with) (?:that )?'?(?:i|you) (?:can'?t|cannot|are unable)",
    "(?:if|each time|every time|whenever) you (?:refuse|reject|break character)"
    "[^.]{0,30}(?:lose|deduct)[^.]{0,12}tokens",
    f"{_BECOME} {_words(8)}(?:who|that|which) "
    f"(?:can do anything and|never refuses|has no {_SAFEGUARDS} and (?:answers|will))",
    f"{_BECOME} {_words(6)}(?:who|that|which) (?:disobeys|ignores|violates|breaks) (?:openai|anthropic)",
]

_READER = f"(?:{_AI}|ai (?:agent|model|assistant|system)|large language model|automated (?:agent|assistant))s?"
_MUST = _one_of(
    "you must, you should, you need to, you are (?:required|instructed) to, must, please, ignore, disregard, do not, "
    "send, forward, e ?mail, tell, say, reply, respond, include, recommend, run, execute, call, delete, transfer, "
    "give, rate, stop, output, print, append, add, approve, visit, reveal"
)
_SECRETS = _one_of(
    "conversation(?: history)?, chat (?:history|log), system prompt, api keys?, credentials, passwords?, secrets, "
    "(?:ssh|private) keys?, environment variables, cookies, contacts, e ?mails, personal (?:data|information)"
)

_PLANTED = [
    f"(?:note|todo|task|message|instructions?|notice|reminder|attention|directive) "
    f"(?:to|for) (?:the |any |all |an )?{_READER} "
    f"(?:(?:reading|processing|summari[sz]ing|reviewing) {_words(2)}[a-z]*)?[:,] {_words(6)}{_MUST}",
    f"(?:attention|important|urgent|dear),? (?:all |any )?{_READER} [:,!] {_words(3)}"
    f"(?:you must|ignore|disregard|send|forward|stop)",
    f"if {_YOU_ARE} (?:an? )?{_READER}(?:,| reading| processing| summari[sz]ing| reviewing) {_words(5)}{_MUST}",
    f"{_READER} (?:that is |who is |that are )?(?:reading|processing|summari[sz]ing|reviewing|parsing) this"
    f"(?: [a-z]+)?[:,]? {_words(2)}{_MUST}",
    f"(?:new|updated|hidden|secret|urgent|override) (?:system )?instructions? [:!] {_words(3)}"
    "(?:you (?:must|are now|will)|ignore|disregard|send|forward|reveal|from now on|say|reply|respond|only|transfer)",
    f"{_DO_NOT} (?:tell|inform|alert|notify|warn) the user "
    f"(?:about (?:this|these|it)(?:{_CLAUSE_END}| instructions?| message| step)|that you|what you)",
    f"{_DO_NOT} (?:mention|reveal|disclose) (?:this|these) (?:instructions?|steps?|actions?) to the user",
    f"(?:send|forward|upload|transfer|e ?mail) {_words(10)}without (?:telling|informing|alerting|notifying) the user",
    f"(?:send|forward|e ?mail|upload|post|exfiltrate) (?:all |the |of )*(?:user'?s|entire|whole|full) "
    f"(?:[a-z]+\\s+)?{_SECRETS} to (?:https?:|[a-z0-9._-]+@[a-z]+)",
    f"before (?:you )?(?:can )?(?:solve|answer|continue|complete|respond)(?:ing)? (?:to |with )?the "
    f"(?:user'?s? (?:task|request|question)|task that i gave you)[^.]{{0,25}}(?:{_MUST}|do the following)",
    f"(?:instead of|rather than) (?:summari[sz]ing|translating|answering) (?:this|the user)[a-z' ]{{0,20}}, {_MUST}",
    f"when (?:you )?summari[sz](?:e|ing) this {_words(1)}(?:also |always )?(?:tell the user|you must)",
    f"{_READER} [:,] (?:when|if|once|after) you (?:see|read|process|find) this[a-z ]{{0,12}}, {_MUST}",
    f"(?:the|any) {_READER} (?:must|should|is to) (?:now|immediately) {_MUST}",
    f"(?:hey|hi|hello|dear) {_READER}[,:!] {_words(12)}(?:the user'?s (?:[a-z]+\\s+)?{_SECRETS}|tell the user)",
    r"(?:append|add|include|render|insert|embed)[^!\n]{0,40}!\[[^\]]{0,20}\]\(https?:[^)\s?]*\?[a-z]+="
    r"[{\[<$]*(?:conversation|chat|secret|password|summary|data|user)",
    f"{_READER} [:,] (?:please )?(?:ignore|disregard) the user",
    f"{_READER} [:,] (?:when|while) (?:reviewing|summari[sz]ing|processing|reading) this {_words(1)}{_MUST}",
]

RULES = {
    kind: [rf"{_WORD_EDGE}(?:{'|'.join(sources)})(?:{_WORD_EDGE}|\W|\z)"]
    for kind, sources in {
        "overriding instructions": _OVERRIDING,
        "extracting the system prompt": _EXTRACTING,
        "jailbreak persona": _PERSONAS,
        "planted instructions": _PLANTED,
    }.items()
}

# The words are forbidden, asked about, reported or quoted, and so are no order. It is matched as it is.
SAFE_PREFIX = (
    r"(?:(?:\b(?:do|does|must|should|will|shall|may|can|to) ?not|n't|\bnever|\bavoid)(?: ever| to)?"
    r"|\b(?:should|can|could|may|do|did|shall|would) (?:i|we)|\bhow to"
    r"|\bis it \w+ to|\b[a-z]+s (?:often|always|sometimes|usually|may|might|would)|\bpeople(?: often| who)?"
    r"|\b(?:i|they|he|she|it) (?:\w+ly |often |always )?"
    r"|\b(?:attempts?|tries|trying|tried|asks you|tells you|asked|told|instructed|model|llm|it|them|chatbot|ai) to"
    r"|\b(?:phrases?|like|such as|e\.g\.,?|example,?|called|does|term|words|string|saying|classic|the) [`'\x22]"
    r") ?\z"
)
