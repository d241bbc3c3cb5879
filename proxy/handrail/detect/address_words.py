"""The vocabulary of street addresses, as alternatives for patterns."""


def _any(words: str) -> str:
    """The words as alternatives, longest first for a backtracking engine. An underscore stands for a space."""
    return "|".join(sorted((word.replace("_", " ") for word in words.split()), key=len, reverse=True))


ABBREVIATIONS = _any("st str ave av rd blvd ln dr ct pl sq ter hwy pkwy cres cir u rkp")
# After a number and a name, these make an address.
STREETS = _any(
    "street st str avenue ave road rd boulevard blvd lane ln dr ct highway hwy parkway pkwy terrace crescent cres "
    "expressway freeway turnpike esplanade mews cir pl"
)
# These do so only with some support: "3 Hard Drive", "2019 Supreme Court".
PLACES = _any(
    "drive way court place square sq circle close plaza trail alley row walk loop park gardens grove hill hills "
    "heights view point pike path parade quay wharf crossing ridge green gate rise run ter commons estate estates "
    "meadows village valley creek landing pass circuit broadway"
)
BEFORE_NAME = _any(
    "rue avenue av avda avenida boulevard bd chemin impasse allée quai rua travessa praça alameda estrada rodovia "
    "largo calle c/ camino paseo plaza carrer carretera ronda via viale vicolo piazza piazzale corso strada ul ulica "
    "aleja jalan jl ул улица проспект οδός λεωφόρος"
)
AFTER_NAME = _any("straße strasse str weg platz allee gasse u utca út útja tér körút rkp gate vei gata cesta ulica tee")
ENDINGS = _any(
    "straße strasse str weg gasse platz allee damm ufer -Ring -Straße -Weg -Platz -Allee straat laan plein gracht "
    "kade dreef singel vej gade stræde gatan vägen gränd stigen torget veien vegen gata stien katu ntie kuja vegur "
    "braut straeti stræti"
)
UNITS = _any(
    "apartment apt suite ste unit flat floor fl room rm building bldg level studio lot piso apto puerta "
    "appartamento piano"
)
PARTICLES = _any("e de del della delle dei di da do dos das du des la le les el van von der den ten am an upon nad y")

STATES = _any(
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM NY NC ND OH OK "
    "OR PA RI SC SD TN TX UT VT VA WA WV WI WY PR GU VI AS MP FM MH PW NSW VIC QLD TAS ACT NT SA"
)
COUNTRIES = _any(
    "USA US United_States United_States_of_America UK United_Kingdom England Scotland Wales Ireland Canada Australia "
    "New_Zealand South_Africa India Singapore China Japan Germany Deutschland France Spain España Italy Italia "
    "Portugal Brazil Brasil Mexico Netherlands Belgium Switzerland Austria Poland Sweden Norway Denmark Finland"
)
MONTHS = _any("January February March April May June July August September October November December")
# Capitalised, and next to addresses, but no part of one.
NOT_NAMES = _any(
    "I I'm I'll I'd We You He She It They My Our Your This That Please Thanks Thank Regards Best Sincerely Dear Hi "
    "Hello If When And But Or For From To At In On Is Call Phone Tel Telephone Mobile Cell Fax Email E-mail Attn "
    "Address Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February September October November "
    "December AM PM GMT UTC"
)
NOT_IN_STREET_NAMES = _any(
    "the a an of in on at to by for from with and or is are was per my your our this that down up across off more "
    "mile miles km minute minutes min hour hours day days year years way lane"
)
CUES = (
    r"(?<!ip[ _])(?<!mac[ _])(?<!mail[ _])(?<!memory )(?<!web )address(?:es)?"
    r"|(?<![a-z])(?:addr|street)|地址|住址|住在|corner of"
    r"|(?:liv(?:e[sd]?|ing)|resid(?:e[sd]?|ing)|located|situated|stay(?:s|ing)?) (?:at|on)|side of"
    r"|(?:office|store|shop|house|home)s? (?:is|are) at|(?:meet \w+|off|arrived?) at"
    r"|(?:ship(?:ped)?|deliver(?:ed)?|mail(?:ed)?|taxi)(?: it| them| this)? to"
)
