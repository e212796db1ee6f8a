"""The word lists behind the rules."""

import re


def comma_list(text: str) -> list[str]:
    return re.split(r",\s+", text.strip())


def lists_by_key(text: str) -> dict[str, list[str]]:
    """Lines of the form `key: item, item`."""
    lines = (line.partition(":") for line in text.strip().splitlines())
    return {key.strip(): comma_list(items) for key, _, items in lines}


ENGLISH = set(comma_list("the, and, that, with, what, which, who, whom, whose, when, where, why, how"))
ENGLISH |= set(comma_list("this, these, they, their, it, its, from, about, were, been, would"))
BE = {"is", "are", "was", "were", "'s"}
DO = {"do", "does", "did"}
AUXILIARIES = BE | DO | {*comma_list("has, have, had, can, could, will, would, may, might, must, should")}
NEGATIVE = comma_list("not, n't, n’t, no, never, nor, neither, none, nothing, rarely, hardly, cannot")

# Adjectives whose opposites are ungrammatical in their place, or leave the question as it was.
VAGUE = comma_list(
    "other, many, much, more, same, such, own, some, few, several, specific, certain, particular, different, "
    "able, famous, notable, actual, total, general, known, less, fewer, due"
)

# Stand-ins for the names in a question. None has a common second name, as Holland or Persia has.
STAND_INS = lists_by_key("""
    person: Hartley, Okafor, Lindqvist, Moreau, Brennan, Castillo, Whitfield, Novak, Tanaka, Dunmore
    place: Norway, Chile, Kenya, Nepal, Tunisia, Oregon, Vermont, Ontario, Denver, Leeds, Turin, Osaka, Perth
    people: Norwegian, Chilean, Kenyan, Tunisian, Hungarian, Mongolian, Bolivian, Estonian, Mormon, Sikh
    initials: KRT, DVL, BNR, TQA, PLW, GDK
""")

# Stand-ins for common nouns, by WordNet's class. Those under "mass" need no article.
NOUNS = lists_by_key("""
    person: sailor, weaver, shepherd, tailor, pilgrim, juggler
    group: orchestra, guild, circus, regiment, choir
    animal: beaver, pelican, camel, lobster, walrus
    artifact: lantern, wagon, kettle, ladder, tent, violin
    location: orchard, harbour, meadow, quarry, vineyard
    communication: ballad, riddle, postcard, recipe, sermon
    mass: pottery, gravel, tobacco, laundry, cotton, chess
    other: harvest, voyage, auction, parade, lottery, banquet
""")

NUMBERS = comma_list("two, three, four, five, six, seven, eight, nine, ten, eleven, twelve")
ORDINALS = comma_list("first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth")
MONTHS = comma_list(
    "January, February, March, April, May, June, July, August, September, October, November, December"
)
WEEKDAYS = comma_list("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday")
SERIES = [NUMBERS, ORDINALS, MONTHS, WEEKDAYS]

# Fake answers by type, all singular. Even places serve addsent-generated and odd places addsentmod.
FAKE_ANSWERS = lists_by_key("""
    year: 1847, 1763, 1926, 1891, 1958, 1934, 1983, 1977
    date: 14 March 1926, 9 June 1891, 23 October 1958, 17 August 1934, 6 May 1847, 28 April 1977
    month: February, November, September, April, June, August
    weekday: Tuesday, Thursday, Saturday, Wednesday
    period: the 1840s, the 1760s, the late 1920s, the early 1890s, the Bronze Age, the Regency era
    century: the 700s, the 900s, the 600s, the 800s
    count: 37, 43, 260, 185, 64, 72
    small count: seven, nine, eleven, thirteen, fourteen, sixteen
    large count: 46,000, 83,000, 2.7 million, 5.3 million
    age: 37, 43, 58, 26
    frequency: every nine months, every seven weeks, twice daily, once weekly
    ordinal: seventh, ninth, eleventh, thirteenth
    percentage: 37%, 43%, 6.4%, 8.2%, 71%, 58%
    money: $46 million, $83 million, $2,700, $5,300, $3.8 billion, $6.1 billion
    duration: eleven years, thirteen years, seven months, nine months, 26 days, 18 weeks
    measure: 37 miles, 43 miles, 260 metres, 185 metres, 640 feet, 720 feet
    temperature: 37 degrees, 43 degrees, 64 °F, 72 °F
    person: Martin Ellery, Helen Radcliffe, Oscar Lindgren, Victor Almeida, Clara Winslow, Simon Thackeray
    city: Lisbon, Glasgow, Toronto, Adelaide, Baltimore, Nairobi
    country: Portugal, Denmark, Argentina, Thailand, Morocco, Ecuador
    state: Nebraska, Wyoming, Tasmania, Manitoba
    region: Patagonia, Scandinavia, the Yukon Valley, the Orkney Islands, South America, West Africa
    water: the Orinoco River, the Zambezi River, Lake Ladoga, Lake Huron
    building: Ashford Hall, Belmont Castle, Kingsley Tower, Redfern Station
    school: Ashford University, Belmont University, Kingsley College, Redfern College
    company: Norcom Industries, Altair Systems, the Kestrel Corporation, the Halden Company
    organisation: the Meridian Council, the Halden Society, the Kestrel Alliance, the Corvin Institute
    people: the Danish community, the Basque community, the Maori nation, the Zulu nation
    nationality: Portuguese, Danish, Finnish, Turkish, Swahili, Romanian
    religion: Jainism, Taoism, Shinto, Methodism
    work: The Silver Harbour, Winter Lanterns, Distant Shores, The Glass Orchard
    law: the Ashford Act, the Belmont Act, the Kingsley Treaty, the Redfern Agreement
    event: the Ashford Rebellion, the Belmont Crisis, the Copper War, the Salt War
    name: Meridian, Halden, Kestrel, Corvin, Solaris Prime, Vega Nova
    colour: purple, orange, turquoise, crimson
    direction: northwest, southeast, southwest, northeast
    animal: the otter, the heron, the gazelle, the badger
    material: copper, granite, sulfur, nickel, bamboo, limestone
    food: barley, cheese, cinnamon, honey
    illness: malaria, cholera, arthritis, measles
    music: reggae, bluegrass, flamenco, ragtime
    sport: badminton, lacrosse, archery, rowing
    job: treasurer, surveyor, librarian, ambassador
    object: the windmill, the telescope, the iron gate, the printing press, the canal, the granary
    group: the merchant class, the local militia, the fishing community, the senior clergy
    reason: a severe drought, a trade dispute, rising costs, poor planning
    manner: careful negotiation, gradual erosion, public subscription, mechanical pressure
    quality: unstable, fragile, ornate, rigid
    organ: the spleen, the cornea, the thyroid gland, the inner ear
    text: a sealed letter, a printed catalogue, a royal charter, a short pamphlet
    idea: moral realism, natural harmony, formal symmetry, civic humanism
    property: low density, great flexibility, poor visibility, high humidity
    activity: land reclamation, selective breeding, mass emigration, deep dredging
    term: lateral drift, cold banding, split framing, passive transfer
    thing: coastal trade, textile production, thermal insulation, crop rotation, social mobility, maritime law
""")

# The nouns after "what" or "which" that name a type.
ASKED_BY = lists_by_key("""
    year: year
    date: date, day
    month: month
    period: decade, period, era
    century: century
    percentage: percentage, percent, proportion, fraction
    age: age
    temperature: temperature
    person: person, ruler, leader, man, woman, king, queen, president, emperor, author, artist, actor
    city: city, town, capital, village
    country: country, nation
    state: state, province
    region: region, continent, island, area
    water: river, lake, sea, ocean
    building: building, stadium, museum, airport, station
    school: school, university, college
    company: company, corporation, firm, manufacturer, label, airline
    organisation: organization, organisation, agency, party, committee, institution
    nationality: language, nationality, dialect, ethnicity
    religion: religion, faith, denomination
    work: book, film, movie, song, album, novel, show, magazine, newspaper, publication, game
    law: law, act, treaty, agreement, document
    event: war, battle, conflict, event
    colour: color, colour
    direction: direction
    animal: animal, bird, species, insect, mammal
    material: material, metal, element, substance, mineral, chemical, compound, resource, fuel
    food: food, meat, crop, dish, ingredient
    illness: disease, illness, disorder
    music: music, genre
    sport: sport
    term: term, word, phrase, nickname
    job: job, position, profession, occupation, role
""")

# Nouns that only frame a question: "the name of" and "the title of" ask the same thing.
FRAMING_NOUNS = comma_list(
    "name, term, word, title, type, kind, sort, form, example, number, amount, part, way, reason, purpose, "
    "time, year, date, day, place, thing, people, person, percentage, percent, result, use, group, addition"
)

IRREGULAR_PAST = dict(
    pair.split()
    for pair in comma_list("""
    arise arose, bear bore, beat beat, become became, begin began, bind bound, break broke, bring brought,
    build built, buy bought, cast cast, catch caught, choose chose, come came, cost cost, cut cut, deal dealt,
    do did, draw drew, drink drank, drive drove, eat ate, fall fell, feed fed, feel felt, fight fought,
    find found, flee fled, fly flew, forbid forbade, get got, give gave, go went, grow grew, hang hung,
    have had, hear heard, hide hid, hit hit, hold held, hurt hurt, keep kept, know knew, lay laid, lead led,
    leave left, lend lent, let let, lose lost, make made, mean meant, meet met, overcome overcame,
    overtake overtook, overthrow overthrew, oversee oversaw, pay paid, put put, quit quit, read read,
    rebuild rebuilt, ride rode, rise rose, run ran, say said, see saw, seek sought, sell sold, send sent,
    set set, shoot shot, shut shut, sing sang, sink sank, sit sat, sleep slept, speak spoke, spend spent,
    split split, spread spread, stand stood, steal stole, strike struck, swear swore, take took, teach taught,
    tear tore, tell told, think thought, throw threw, undergo underwent, understand understood,
    undertake undertook, uphold upheld, wear wore, win won, withdraw withdrew, write wrote,
    broadcast broadcast
    """)
)
