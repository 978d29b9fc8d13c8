"""Uses the pages that page.test wrote, with the mouse and the keyboard."""

from pathlib import Path

from browser import Page, browse


def names(page: Page) -> list[str]:
    return page.texts("#list-rows .name")


def shown(page: Page, selector: str) -> str:
    (text,) = page.texts(selector)
    return text


def brightness(page: Page) -> float:
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    return sum(map(int, colour[4:-1].split(","))) / 3


def the_list_sorts_and_searches(page: Page) -> None:
    page.open(Path("one.html"))
    assert names(page)[:2] == ["classify", "main"]
    page.click("#list-headings .name button")
    ascending = names(page)
    assert ascending.index("classify") < ascending.index("frame_dummy") < ascending.index("main")
    page.click("#list-headings .name button")
    assert names(page) == ascending[::-1]
    page.press("/", *"MAI", "Enter")
    assert names(page) == ["main"]
    assert shown(page, "#function-name") == "main"


def a_function_has_its_graph_source_code_and_findings(page: Page) -> None:
    page.open(Path("one.html"))
    assert shown(page, "#function-name") == "classify"
    assert "40,000" in shown(page, "#function-facts")
    # A tenth of the values return early.
    assert {"10%", "90%"} <= {text.replace(".0", "") for text in page.texts(".graph text")}
    assert "large += left" in "".join(page.texts("#source .row.chosen"))
    assert "ret" in "".join(page.texts("#listing .mnemonic"))
    heats = page.evaluate(
        "[...document.querySelectorAll('.node .box')].map((box) => getComputedStyle(box).fill)"
    )
    assert len(set(heats)) > 2

    page.press("a")
    assert "-fdebug-info-for-profiling" in shown(page, "dialog[open]")
    page.click("dialog[open] td button")
    assert not page.texts("dialog[open]")
    assert page.texts("#listing .block.chosen .finding")


def the_keyboard_follows_edges_and_calls(page: Page) -> None:
    page.open(Path("one.html"), "#function=main&block=0")
    page.press("g", "ArrowDown", "ArrowDown")
    assert "count 30,000" in shown(page, "#announcement")
    page.press("Enter")
    assert shown(page, "#function-name") == "classify"
    page.press("j")
    assert shown(page, "#function-name") == "main"
    page.press("?")
    assert "Search" in shown(page, "dialog[open] #keys")


def the_theme_follows_the_system_until_it_is_switched(page: Page) -> None:
    page.open(Path("one.html"))
    page.prefer("light")
    assert brightness(page) > 200
    page.prefer("dark")
    assert brightness(page) < 60
    page.press("t")
    assert brightness(page) > 200


def a_profile_alone_is_enough(page: Page) -> None:
    page.open(Path("bare.html"))
    assert shown(page, "#listing h3") == "Blocks"
    assert len(page.texts(".node")) > 3


def two_builds_stand_side_by_side(page: Page) -> None:
    page.open(Path("grown.html"), "#function=main")
    left, right = page.evaluate(
        "[...document.querySelectorAll('.graph')].map((at) => at.getBoundingClientRect().toJSON())"
    )
    assert left["top"] == right["top"] and 200 < left["width"] and left["right"] <= right["left"]
    assert len(page.texts(".node.chosen.exact")) == 2
    page.open(Path("grown.html"), "#function=audit")
    assert page.texts(".graph:last-child .node.inferred")
    page.open(Path("shrunk.html"), "#function=audit")
    assert page.texts(".graph:first-child .node.lost")


def a_huge_function_shows_its_hot_part_first(page: Page) -> None:
    page.open(Path("huge.html"))
    first = len(page.texts(".node"))
    assert first <= 40
    assert "the hot loop" in "".join(page.texts("#source .row.chosen"))
    page.press("m")
    assert len(page.texts(".node")) > first
    page.press("e")
    assert len(page.texts(".node")) > 3000


with browse() as tab:
    for case in [
        the_list_sorts_and_searches,
        a_function_has_its_graph_source_code_and_findings,
        the_keyboard_follows_edges_and_calls,
        the_theme_follows_the_system_until_it_is_switched,
        a_profile_alone_is_enough,
        two_builds_stand_side_by_side,
        a_huge_function_shows_its_hot_part_first,
    ]:
        case(tab)
