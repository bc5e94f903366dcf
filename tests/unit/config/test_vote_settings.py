import pytest

from cged.config.vote_settings import parse_settings, read_settings
from cged.errors import InputError
from cged.voting.presets import PRESET_DIRECTORY, list_presets, load_settings
from tests.samples import make_edit
from tests.vote_samples import correct_text, make_run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold = 1", "unknown key 'treshold'"),
        ("gate = 2", "gate: "),
        ("gate = nan", "gate: "),
        ('gate = "0.5"', "gate: "),
        ("version = 9", "version 9"),
        ("[runs.a]\nweight = -1", r"runs\.a\.weight"),
        ("[thresholds]\nX = 1", r"thresholds\.X"),
        ("[fix]\nthreshold = 0.5\ncoefficients = 3", r"fix\.coefficients"),
        ("[fix]\nthreshold = 0.5\n[fix.coefficients]\nluck = 1", "unknown 'luck'"),
        ("gate =", ""),
    ],
)
def test_read_settings_invalid(write, text, message):
    with pytest.raises(InputError, match=rf"vote\.toml: .*{message}"):
        read_settings(write("vote.toml", text))


def test_parse_settings_shorthands():
    settings = parse_settings({"threshold": 7, "thresholds": {"W": 5}, "runs": {"a": 2}})
    assert list(settings.thresholds.values()) == [7, 7, 7, 5]
    assert settings.runs["a"].weight == 2


@pytest.mark.parametrize("name", list_presets())
def test_preset_passes_validation(name):
    assert read_settings(PRESET_DIRECTORY / f"{name}.toml") == load_settings(name)


@pytest.mark.parametrize(
    ("ending", "expected_count"),
    [("。", 0), ("，打算下个周末和朋友一起在宿舍里慢慢地把它读完。", 1)],
)
def test_version_2_long_threshold(ending, expected_count):
    fix = {"threshold": 0.6, "long_threshold": 0.3, "coefficients": {"vote": 1.0}}
    settings = parse_settings({"version": 2, "answers": 2.0, "fix": fix})
    run = make_run("我买了一个书" + ending, {make_edit(5, 5, "S", "本"): 0.4})
    assert correct_text([run], settings).count("一本") == expected_count


def test_version_2_guests():
    guests = {"threshold": 0.4, "coefficients": {"own_chance": 0.6, "guest_share": 0.7}}
    external = parse_settings({"version": 2, "guests": guests}).external
    assert external.threshold == 0.4
    assert external.coefficients == {"own_probability": 0.6, "external_ratio": 0.7}


def test_version_2_guests_without_coefficients():
    guests = {"threshold": 0.4, "long_threshold": 0.5}
    coefficients = parse_settings({"version": 2, "guests": guests}).external.coefficients
    assert coefficients["own_probability"] > 0 > coefficients["long_sentence"]


def test_read_settings_without_version_prefers_local_model(write, tmp_path):
    path = write("vote.toml", "runs.a.model = 'base'")
    assert read_settings(path).runs["a"].model == "base"
    (tmp_path / "base").mkdir()
    (tmp_path / "base/model.json").touch()
    assert read_settings(path).runs["a"].model == "./base"
