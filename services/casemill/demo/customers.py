"""What the shop's invented customers write, in English and Chinese, with personal data planted in it."""

from dataclasses import dataclass
from random import Random
from typing import Literal

Intent = Literal["policy", "status", "refund"]

_CARD = "4111 1111 1111 1111"


@dataclass(frozen=True)
class _Language:
    given_names: str
    family_names: str
    full_name: str
    products: str
    occasions: str
    details: str
    asks: dict[Intent, str]
    contacts: str
    story: str


# Alternatives are separated by "|".
_ENGLISH = _Language(
    given_names="Amara|Tobias|Priya|Mateo|Ingrid|Dmitri|Leila|Callum|Yuki|Rosalind|Kwame|Elena",
    family_names="Okafor|Lindqvist|Raman|Alvarez|Novak|Haddad|Whitlock|Tanaka|Mensah|Kowalski",
    full_name="{given} {family}",
    products=(
        "electric kettle|standing desk|rain jacket|espresso grinder|camping stove|wool blanket|bike helmet|"
        "reading lamp|cast iron pan|yoga mat|office chair|travel backpack|air purifier|garden hose|"
        "sewing machine|baby monitor|chess set|water filter|hiking boots|bread maker|telescope|doormat"
    ),
    occasions=(
        "for our new flat|as a graduation present|during the winter sale|for a weekend trip|to replace a broken one|"
        "for the school fundraiser|after reading the reviews|with a gift voucher|for my workshop|for the guest room|"
        "on a neighbour's advice|for a colleague who is retiring|while moving house|for the allotment|on impulse"
    ),
    details=(
        "the colour is nothing like the photo|it barely fits through the door|the manual is missing a page|"
        "we already own a similar one|the box looked crushed|it smells strongly of plastic|I start night shifts soon|"
        "the courier left no card|it is heavier than expected|my partner prefers another model|"
        "the building has no lift|a cheaper one turned up locally|our plans have changed|it rattles when moved|"
        "the label shows the wrong size|I will be abroad next month|the dog is afraid of it|space is tight here"
    ),
    asks={
        "policy": "How long do I have to send it back?|What is the deadline for returns?|Can it still be returned?",
        "status": "Where is order {order}?|Has {order} left the warehouse?|Could you track {order} for me?",
        "refund": "Please refund order {order}.|I would like a refund for {order}.|Can you refund {order}?",
    },
    contacts="My name is {name}.|Write to me at {email}.|Call me on {phone}.|I paid with card {card}.|Thanks, {name}",
    story="I bought the {product} {occasion}, but {detail} and {other}. {ask} {contact}",
)
_CHINESE = _Language(
    given_names="思远|雨桐|浩然|若曦|子墨|欣怡|志强|晓燕",
    family_names="陈|林|赵|周|吴|郑|孙|许",
    full_name="{family}{given}",
    products="电热水壶|升降桌|冲锋衣|咖啡机|露营灯|羊毛毯|空气净化器|电饭煲|行李箱|台灯|瑜伽垫|加湿器|跑步鞋|书架",
    occasions="搬新家的时候|趁着年终促销|为了周末露营|给同事当礼物|看了评价以后|用优惠券|替家里老人|开学之前|装修完以后|出差途中",
    details=(
        "颜色和图片差别很大|尺寸放不进柜子|说明书少了一页|家里已经有一个了|外包装被压坏了|塑料味特别重|下个月要出国|"
        "快递没有提前通知|比想象中重很多|家人更喜欢别的款式|小区没有电梯|使用时噪音很大|计划临时有变化"
    ),
    asks={
        "policy": "请问多久之内可以退货？|退货期限是几天？|现在还来得及退吗？",
        "status": "订单{order}到哪里了？|{order}发货了吗？|能帮我查一下{order}的物流吗？",
        "refund": "请给订单{order}退款。|我想申请{order}的退款。|{order}可以退款吗？",
    },
    contacts="我叫{name}。|邮箱是{email}。|我的手机号是{mobile}。|联系人{name}，电话{mobile}。",
    story="我{occasion}买了{product}，可是{detail}，而且{other}。{ask}{contact}",
)


@dataclass(frozen=True)
class Customer:
    id: str
    chinese: bool
    name: str
    email: str
    phone: str
    mobile: str

    @classmethod
    def numbered(cls, number: int, chinese_share: float) -> "Customer":
        random = Random(number)
        chinese = random.random() < chinese_share
        words = _CHINESE if chinese else _ENGLISH
        name = words.full_name.format(
            given=_one(random, words.given_names), family=_one(random, words.family_names)
        )
        phone, mobile = f"(415) 555-01{number % 100:02}", f"138{number:08}"
        return cls(f"customer-{number}", chinese, name, f"shopper{number}@example.com", phone, mobile)

    def personal_data(self) -> tuple[str, ...]:
        return self.name, self.email, self.phone, self.mobile, _CARD

    def writes(self, random: Random, intent: Intent, order: str) -> str:
        words = _CHINESE if self.chinese else _ENGLISH
        detail, other = random.sample(words.details.split("|"), 2)
        contact = _one(random, words.contacts).format(**vars(self), card=_CARD)
        return words.story.format(
            product=_one(random, words.products),
            occasion=_one(random, words.occasions),
            detail=detail,
            other=other,
            ask=_one(random, words.asks[intent]).format(order=order),
            contact=contact if random.random() < 0.5 else "",
        ).strip()


def _one(random: Random, alternatives: str) -> str:
    return random.choice(alternatives.split("|"))
