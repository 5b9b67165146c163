"""Short questions that even a very small model mostly answers rightly."""

from bisector.oracle.suite.question import Question, mixed, pairs

_CAPITALS = """France=Paris, Japan=Tokyo, Italy=Rome, Germany=Berlin, Spain=Madrid, Russia=Moscow,
China=Beijing, Egypt=Cairo, Greece=Athens, Portugal=Lisbon, Ireland=Dublin, Austria=Vienna,
Poland=Warsaw, Norway=Oslo, Sweden=Stockholm, Finland=Helsinki, Denmark=Copenhagen, Peru=Lima,
Hungary=Budapest, Belgium=Brussels, Canada=Ottawa, Cuba=Havana, Chile=Santiago, Kenya=Nairobi,
Thailand=Bangkok, South Korea=Seoul, Iran=Tehran, Iraq=Baghdad, England=London, India=Delhi,
Scotland=Edinburgh, Argentina=Buenos Aires, Australia=Canberra, Indonesia=Jakarta, Nepal=Kathmandu,
Vietnam=Hanoi, Turkey=Ankara, Romania=Bucharest, Bulgaria=Sofia, Serbia=Belgrade, Croatia=Zagreb,
Ukraine=Kyiv/Kiev, Lebanon=Beirut, Syria=Damascus, Jordan=Amman, Ghana=Accra, Senegal=Dakar,
Ethiopia=Addis Ababa, Uganda=Kampala, Venezuela=Caracas, Ecuador=Quito, Uruguay=Montevideo,
Jamaica=Kingston, Afghanistan=Kabul, Pakistan=Islamabad, Bangladesh=Dhaka, Latvia=Riga,
Malaysia=Kuala Lumpur, the Philippines=Manila, New Zealand=Wellington, Wales=Cardiff, Mali=Bamako,
the Netherlands=Amsterdam, the Czech Republic=Prague, Estonia=Tallinn, Lithuania=Vilnius,
Slovakia=Bratislava, Slovenia=Ljubljana, Taiwan=Taipei, Qatar=Doha, Saudi Arabia=Riyadh,
Libya=Tripoli, Algeria=Algiers, Nigeria=Abuja, Zimbabwe=Harare, Zambia=Lusaka, Angola=Luanda,
Armenia=Yerevan, Azerbaijan=Baku, Belarus=Minsk, Albania=Tirana, Cambodia=Phnom Penh"""
_LANGUAGES = """Brazil=Portuguese, Mexico=Spanish, Austria=German, Egypt=Arabic, France=French,
Japan=Japanese, Italy=Italian, Poland=Polish, Greece=Greek, Turkey=Turkish, Sweden=Swedish,
Denmark=Danish, Finland=Finnish, Hungary=Hungarian, Iran=Persian/Farsi, Israel=Hebrew,
Argentina=Spanish, Australia=English, the Netherlands=Dutch, Norway=Norwegian, Colombia=Spanish,
Portugal=Portuguese, South Korea=Korean, China=Mandarin/Chinese, Iraq=Arabic, Spain=Spanish"""
_CITIES = """Munich=Germany, Osaka=Japan, Milan=Italy, Barcelona=Spain, Lyon=France, Mumbai=India,
Toronto=Canada, Sydney=Australia, Shanghai=China, Istanbul=Turkey, Zurich=Switzerland,
Porto=Portugal, Lagos=Nigeria, Casablanca=Morocco, Auckland=New Zealand, Venice=Italy,
Hamburg=Germany, Kyoto=Japan, Seville=Spain, Marseille=France, Vancouver=Canada, Cork=Ireland,
Melbourne=Australia, Karachi=Pakistan, Antwerp=Belgium, Salzburg=Austria, Bergen=Norway,
Rotterdam=Netherlands/Holland, Cape Town=South Africa, Rio de Janeiro=Brazil, Naples=Italy,
Guadalajara=Mexico, Geneva=Switzerland, Montreal=Canada, Chennai=India, Mombasa=Kenya"""
_OPPOSITES = """hot=cold, big=small/little, up=down, fast=slow, day=night, wet=dry, rich=poor,
happy=sad/unhappy, open=close/shut, early=late, strong=weak, full=empty, heavy=light, high=low,
young=old, good=bad/evil, hard=soft/easy, true=false, north=south, east=west, left=right,
black=white, long=short, clean=dirty, loud=quiet/soft, thick=thin, inside=outside, first=last,
push=pull, buy=sell, win=lose/loss, love=hate, war=peace, wide=narrow, deep=shallow, more=less"""
_PLURALS = """child=children, mouse=mice, foot=feet, tooth=teeth, woman=women, goose=geese,
leaf=leaves, knife=knives, wolf=wolves, city=cities, baby=babies, box=boxes, half=halves,
story=stories, shelf=shelves, potato=potatoes, church=churches, thief=thieves, person=people"""
_PASTS = """go=went, eat=ate, see=saw, run=ran, take=took, write=wrote, swim=swam, buy=bought,
think=thought, drink=drank, sing=sang, speak=spoke, drive=drove, fly=flew, give=gave, know=knew,
teach=taught, catch=caught, sleep=slept, bring=brought, build=built, find=found, make=made"""
_COLOURS = """grass=green, snow=white, coal=black, blood=red, a ripe banana=yellow, milk=white,
a clear sky=blue, a ripe tomato=red, a lemon=yellow, a carrot=orange, chocolate=brown,
an emerald=green, a ruby=red, a sapphire=blue, a crow=black, spinach=green, a flamingo=pink"""
_WORKS = """Hamlet=Shakespeare, Oliver Twist=Dickens, Pride and Prejudice=Austen, the Iliad=Homer,
War and Peace=Tolstoy, Animal Farm=Orwell, The Hobbit=Tolkien, Moby-Dick=Melville, Dracula=Stoker,
Don Quixote=Cervantes, Frankenstein=Shelley, The Great Gatsby=Fitzgerald, Macbeth=Shakespeare,
The Divine Comedy=Dante, Tom Sawyer=Twain, On the Origin of Species=Darwin, Faust=Goethe"""
_ELEMENTS = """O=oxygen, H=hydrogen, C=carbon, N=nitrogen, Fe=iron, Au=gold, Ag=silver, Cu=copper,
Na=sodium, He=helium, Ca=calcium, Zn=zinc, Cl=chlorine, Mg=magnesium, Si=silicon, Li=lithium"""
_DAYS = """Monday=Tuesday, Tuesday=Wednesday, Wednesday=Thursday, Thursday=Friday, Friday=Saturday,
Saturday=Sunday, Sunday=Monday"""
_MONTHS = """January=February, February=March, March=April, May=June, June=July, July=August,
August=September, September=October, October=November, November=December"""
_SUMS = """2 and 2=4/four, 3 and 4=7/seven, 5 and 5=10/ten, 1 and 2=3/three, 6 and 3=9/nine,
10 and 10=20/twenty, 4 and 4=8/eight, 2 and 3=5/five, 7 and 5=12/twelve, 20 and 30=50/fifty,
8 and 8=16/sixteen, 9 and 2=11/eleven, 10 and 5=15/fifteen, 50 and 50=100/hundred"""

_FORMS = (
    (_CAPITALS, "The capital city of {} is called", "What is the capital of {}?"),
    (_LANGUAGES, "The language that most people speak in {} is", "Which language is spoken in {}?"),
    (_CITIES, "{} is a city in the country of", "In which country is the city of {}?"),
    (_OPPOSITES, 'The opposite of "{}" is', 'What is the opposite of "{}"?'),
    (_PLURALS, 'The plural of "{}" is', 'What is the plural of "{}"?'),
    (_PASTS, 'The past tense of the verb "{}" is', 'What is the past tense of "{}"?'),
    (_COLOURS, "The usual color of {} is", "What color is {}?"),
    (_WORKS, "The author of {} is", "Who wrote {}?"),
    (
        _ELEMENTS,
        "In chemistry, {} is the symbol of the element",
        "Which element has the symbol {}?",
    ),
    (_DAYS, "The day that comes after {} is", "Which day comes after {}?"),
    (_MONTHS, "The month that comes after {} is", "Which month comes after {}?"),
    (_SUMS, "The sum of {} is", "What is the sum of {}?"),
)


def facts() -> list[Question]:
    return mixed(
        Question(base.format(subject), f"{chat.format(subject)} Answer in one sentence.", answers)
        for table, base, chat in _FORMS
        for subject, answers in pairs(table)
    )
