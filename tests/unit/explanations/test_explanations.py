"""Kinds and reasons of edits."""

import random
import re
from string import Formatter

import pytest

from annotate.edits import Edit, M, R, S, W
from cged.errors import InputError
from cged.explanations import (
    KINDS,
    LANGUAGES,
    classify_edits,
    explain,
    explain_listed,
    get_kind_names,
)
from cged.explanations.rules import compile_pattern, get_rules, load_table
from cged.explanations.words import convert_to_pinyin, load_usage_notes
from cged.parallel_text.annotator import annotate_pair

# The characters of levels 1 and 2 of HSK 3.0 (GF 0025-2021).
HSK_2_CHARACTERS = (
    "一七万三上下不且业东两个中为主举久么乐九也习书买了事二于云五些交京亮人亿什今介从他以们件份"
    "休会但位低住体作你使例便信倒候借假做停健像儿元先克入全八公六共关兴其典养再写冬冷净准凉几出"
    "分划刚利别到刻前力办加务动助努包北医十千午半单卖南占卡印原去参又友发取受变口句只叫可右号司"
    "吃合同名后向吗吧听吹告呢周味和咱响哥哪哭唱商啊喂喊喜喝嘴四回因园国图在地场坏坐块堂墙声处备"
    "复夏外多夜够大天太头套女奶她好如妈妹姐姓子字学孩它安完定宜实客室家对封小少就层山岁工左差己"
    "已市师带帮常干平年广床应店度座庭康开弄弟当影往很得心必忘忙快忽态怎怕思急息您情惯想意感愿慢"
    "懂成我或房所手才打找护报拉拿挺换掉排接推提收改放故教数文斤新方旁旅日早时明星春昨是晚晨普晴"
    "更最月有朋服期末本机条来杯板果查树校样桌检椅楚楼次欢歌正段比毛气水永求汉汽没河油法洗活流海"
    "清温渴游湖满漂澡火灯点热然照熟爬爱爷爸片牛物特狗猫王玩现班球理瓶生用由电男画留疼病白百的目"
    "直相省看真眼着睛睡知短确碗碰示礼票离秋科租称空穿站笑笔第等答筷算篇篮米系累红级纸练组绍经结"
    "给绩绿网老考者而肉育背能脏脑脚脸腿自舒般船色节花英茶草药菜蓝虽蛋行街衣表装西要见观视觉角言"
    "计认讨让记讲许论识诉词试话该语说请读课谁谢贵走起超越跑跟路身车轻辆边过迎运近还这进远送适选"
    "通遍道那部都酒里重量钟钱铁银错长门问间闻队阳阴际院随难雨雪零青静非靠面鞋音页顺须顾题颜风飞"
    "食餐饭饱饺饿馆马骑高鱼鸟鸡黄黑"
)
RULES = [rule for name in (*KINDS, "fallback") if name != "word-list" for rule in get_rules(name)]
CASES = [
    ("aspect", "他每天都喝了咖啡。", "他每天都喝咖啡。", "每天 describes what happens again"),
    ("de", "她跑的很快。", "她跑得很快。", "得 comes after a verb"),
    ("de", "我觉的很好。", "我觉得很好。", "觉得 is always written"),
    ("measure-word", "我买了一本裤子。", "我买了一条裤子。", "条 counts long things"),
    ("number", "我有二个哥哥。", "我有两个哥哥。", "两 before a measure word"),
    ("negation", "我昨天不去学校。", "我昨天没去学校。", "did not happen"),
    ("comparison", "哥哥比我非常高。", "哥哥比我高。", "cannot have 非常"),
    ("ba-bei", "我的钱包把人偷了。", "我的钱包被人偷了。", "done to the subject"),
    ("conjunction", "虽然很累，所以我很开心。", "虽然很累，但是我很开心。", "虽然 pairs with 但是"),
    ("preposition", "我家从学校很近。", "我家离学校很近。", "离 gives the distance"),
    ("modal", "我今天病了，不会去上课。", "我今天病了，不能去上课。", "circumstances"),
    ("copula", "今天是很冷。", "今天很冷。", "predicate by itself"),
    ("copula", "我今年是二十岁。", "我今年二十岁。", "An age follows the subject"),
    ("question", "你叫什么名字吗？", "你叫什么名字？", "with 什么"),
    ("complement", "我两个小时等了他。", "我等了他两个小时。", "how long"),
    ("separable-verb", "我们见面过两次。", "我们见过两次面。", "between 见 and 面"),
    ("adverb", "他昨天再迟到了。", "他昨天又迟到了。", "又 is for a repeat"),
    ("word-order", "我看书在图书馆。", "我在图书馆看书。", "says where"),
    ("word-order", "我每天起床七点。", "我每天七点起床。", "A time comes before the verb"),
    ("word-choice", "她穿着眼镜。", "她戴着眼镜。", "while 穿 is for clothes"),
    ("sound-typo", "我们去公圆玩。", "我们去公园玩。", "圆 and 园 sound alike"),
    ("shape-typo", "我想体息一下。", "我想休息一下。", "体 and 休 look alike"),
    ("punctuation", "你去哪儿。", "你去哪儿？", "question mark"),
    ("word-choice", "这是众所而知的事。", "这是众所周知的事。", "set phrase has a fixed form"),
    ("word-choice", "抽烟的人越来越增加。", "抽烟的人越来越多。", "越来越 goes with an adjective"),
    ("word-choice", "吸烟会损坏健康。", "吸烟会损害健康。", "损坏 is to break an object"),
    ("preposition", "这个角度来看，他是对的。", "从这个角度来看，他是对的。", "opens with 从"),
    ("preposition", "基本上的规则很简单。", "基本的规则很简单。", "with no 上"),
    ("other", "我很想念。", "我很想念奶奶。", "想念 needs a noun"),
]


def explain_pair(source, corrected, language="en"):
    return explain(source, annotate_pair(source, corrected), language)


@pytest.mark.parametrize(("kind", "source", "corrected", "rule"), CASES)
def test_explain_states_rule(kind, source, corrected, rule):
    explanations = explain_pair(source, corrected)
    assert {explanation.kind for explanation in explanations} == {kind}
    assert rule in explanations[0].reason


@pytest.mark.parametrize(
    ("source", "corrected", "english", "chinese"),
    [
        (
            "我有二个。",
            "我有两个。",
            "Use 两 (liǎng), not 二 (èr).",
            "用“两”（liǎng），不用“二”（èr）。",
        ),
        ("他比我很高。", "他比我高。", "Leave out 很 (hěn).", "不用“很”（hěn）。"),
        ("他跑很快。", "他跑得很快。", "Add 得 (de).", "要加“得”（de）。"),
        ("我有一个猫。", "我有一只猫。", "Use 只 (zhī), not 个 (gè).", "不用“个”（gè）。"),
        ("请你环我的书。", "请你还我的书。", "Use 还 (huán), not 环 (huán).", "“环”（huán）。"),
        ("我想睡一个教。", "我想睡一个觉。", "Use 觉 (jiào), not 教 (jiāo).", "“教”（jiāo）。"),
        (
            "我睡觉了一天。",
            "我睡了一天觉。",
            "Write 睡了一天觉 (shuì le yī tiān jiào).",
            "jiào）。",
        ),
        ("我学习在家。", "我在家学习。", "Write 在家学习 (zàijiā xuéxí).", "（zàijiā xuéxí）。"),
    ],
)
def test_explain_gives_pinyin(source, corrected, english, chinese):
    assert explain_pair(source, corrected)[0].reason.endswith(english)
    assert explain_pair(source, corrected, "zh")[0].reason.endswith(chinese)


@pytest.mark.parametrize(
    ("source", "corrected", "rule"),
    [
        ("大学毕业生也不是外。", "大学毕业生也不例外。", "goes with 例外"),
        ("吸烟者得了癌症的比率很高。", "吸烟者得癌症的比率很高。", "The verb after 得"),
        ("请勿晚上唱歌。", "请勿在晚上唱歌。", "ends in 上"),
    ],
)
def test_explain_skips_inapplicable_rule(source, corrected, rule):
    assert rule not in explain_pair(source, corrected)[0].reason


def test_convert_to_pinyin_polyphones():
    assert convert_to_pinyin("银行，睡觉得A可爱") == "yínháng shuìjiào de kě'ài"


def test_explain_cites_grammar_point():
    assert explain_pair("我有二个。", "我有两个。")[0].text.endswith(". [HSK 1: numbers]")
    assert explain_pair("我有二个。", "我有两个。", "zh")[0].grammar_point == "HSK 1级：数字"


def test_explain_tentative():
    edits = [Edit(3, 3, S, ("两",))]
    english, chinese = (explain("我有二个。", edits, x, tentative=[True])[0] for x in LANGUAGES)
    assert english.reason.startswith("Perhaps 两 (liǎng) is better than 二 (èr) here. “Two” is")
    assert "也许" in chinese.reason


def test_explain_traditional():
    (explanation,) = explain("我買了一本褲子。", [Edit(5, 5, S, ("條",))], "zh")
    assert explanation.kind == "measure-word"
    assert explanation.reason.startswith("“條”用來數")
    assert explanation.reason.endswith("這裡用“條”（tiáo），不用“本”（běn）。")
    assert classify_edits("她的頭發很長。", [Edit(3, 4, S, ("頭髮",))]) == ["sound-typo"]
    assert classify_edits("请打开門。", [Edit(4, 4, S, ("门",))]) == ["shape-typo"]


@pytest.mark.parametrize(
    ("text", "edits", "kind"),
    [
        ("我想见面他。", [Edit(3, 3, M, ("跟他",)), Edit(5, 5, R)], "separable-verb"),
        ("我想见面他。", [Edit(3, 3, M, ("跟",)), Edit(3, 5, W)], "separable-verb"),
        ("我看书在家。", [Edit(4, 5, R), Edit(2, 2, M, ("在家",))], "word-order"),
        ("我爱看西游记。", [Edit(4, 4, M, ("《",)), Edit(7, 7, M, ("》",))], "punctuation"),
        ("他比我不高。", [Edit(2, 2, S, ("没有",)), Edit(4, 4, R)], "comparison"),
    ],
)
def test_explain_groups_parts(text, edits, kind):
    first, second = explain(text, edits)
    assert first == second
    assert first.kind == kind


def test_explain_follows_fix_ids():
    edits = [Edit(2, 2, S, ("没有",)), Edit(4, 4, R)]
    assert len(set(explain("他比我不高。", edits, fix_ids=[0, 0]))) == 1
    assert len(set(explain("他比我不高。", edits, fix_ids=[0, 1]))) == 2


def test_classify_edits_separate_errors():
    edits = [Edit(5, 5, S, ("得",)), Edit(1, 1, S, ("两",))]
    assert classify_edits("二个人跑的快。", edits) == ["de", "number"]


def test_classify_edits_word_containing_particle():
    assert classify_edits("我慢慢地他们了。", [Edit(5, 5, M, ("了解",))]) == ["other"]


@pytest.mark.parametrize("edit", [Edit(2, 3, S), Edit(2, 2, M), Edit(2, 4, W)])
def test_explain_without_answer(edit):
    assert "no sure fix" in explain("我喜欢猫。", [edit])[0].reason


def test_explain_listed():
    assert explain_listed("帐号", "账号") == (
        "word-list",
        "This is on your own word list. Use 账号 (zhànghào), not 帐号 (zhàng hào).",
        "",
    )


def test_rules_are_consistent():
    assert tuple(get_kind_names("zh")) == KINDS
    for rule in RULES:
        available = {"old", "new", "old_character", "new_character", "previous", "next"}
        available |= set(compile_pattern(rule.pattern).groupindex)
        available |= {"first", "second"} if "⇄" in rule.pattern else set()
        available |= {f"{x}_usage" for x in ("old", "new") if f"{x}-has-usage" in rule.features}
        assert bool(rule.en) == bool(rule.zh)
        assert {slot for _, slot, _, _ in Formatter().parse(rule.en + rule.zh) if slot} <= available
    points = set(map(int, load_table("wording")["points"]))
    assert {rule.point for rule in RULES} - {None} == points


def test_chinese_wording_is_hsk_2():
    wording = load_table("wording")
    phrases = [*wording["phrases"].values(), *load_usage_notes().values()]
    phrases += [version for frame in wording["frames"].values() for version in frame.values()]
    for text in [rule.zh for rule in RULES] + [phrase["zh"] for phrase in phrases]:
        unquoted = re.sub("“.*?”", "", text)
        assert set(re.findall("[一-鿿]", unquoted)) <= set(HSK_2_CHARACTERS), text


def test_explain_random_edits():
    rng, alphabet = random.Random(0), "我的了不比把在個們見面，。？ a1\n{}«→⇄»@\\𠮷"
    for _ in range(300):
        text = "".join(rng.choices(alphabet, k=rng.choice([1, 8, 120])))
        edits = []
        for error_type in rng.choices([R, M, S, W], k=rng.randint(0, 4)):
            start = rng.randint(1, len(text))
            end = start if error_type is M else min(start + rng.choice([0, 1, 4, 60]), len(text))
            answer = "".join(rng.choices(alphabet, k=rng.randint(1, 3)))
            answer = rng.choice([answer, text[start - 1 : end], text[start - 1 : end][::-1]])
            edits.append(Edit(start, end, error_type, (answer,) * (rng.random() < 0.8)))
        explanations = explain(text, edits, rng.choice(LANGUAGES))
        assert [explanation.kind for explanation in explanations] == classify_edits(text, edits)
        assert all(x.kind in KINDS and len(x.text.splitlines()) == 1 for x in explanations)


@pytest.mark.parametrize("edit", [Edit(5, 5, S, ("好",)), Edit(0, 0, R), Edit(2, 1, W)])
def test_explain_edit_outside_text(edit):
    with pytest.raises(InputError, match="outside a text of length 2"):
        explain("你好", [edit])


def test_explain_unknown_language():
    with pytest.raises(InputError, match="one of en, zh"):
        explain("你好", [], "fr")
