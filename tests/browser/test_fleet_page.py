from playwright.sync_api import expect

from workbench.fleet import run_fleet


def test_the_page_sorts_searches_and_links_to_evidence(plant, tmp_path, page):
    machines = run_fleet(plant, tmp_path / "out")
    page.goto((tmp_path / "out/index.html").as_uri())
    names = page.locator("#machines tbody tr:visible td.name")
    expect(names).to_contain_text([machine.name for machine in machines])
    assert page.locator("#machines a").count() == 4
    spilt = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).length"
    assert page.locator("#machines td").evaluate_all(spilt) == 0
    page.locator("#machines").get_by_role("button", name="Machine").click()
    expect(names).to_contain_text(sorted(machine.name for machine in machines))
    page.get_by_role("searchbox").fill("healthy")  # which other machines' changes mention
    expect(names).to_contain_text(["fan"])
    expect(names).to_have_count(1)
    page.get_by_role("searchbox").fill("SEVERE unconf")
    expect(names).to_have_count(1)
    names.locator("a").click()
    expect(page.locator("h1")).to_have_text("Condition of =press <b>2</b>/../x")
    page.wait_for_function("Bokeh.documents.length >= 2 && Bokeh.documents.every(d => d.is_idle)")
    page.get_by_role("link", name="The whole fleet").click()
    expect(page.locator("h1")).to_have_text("Fleet: plant")
    assert page.problems == []


def test_a_search_for_a_number_finds_no_other(plant, tmp_path, page):
    rows = [f"r{n}.csv,Mill {number}" for n, number in enumerate([1, 2, 12])]
    (plant / "manifest.csv").write_text("\n".join(["file,machine", *rows]))
    run_fleet(plant, tmp_path / "out", method="rotor-bars", reports="none")
    page.goto((tmp_path / "out/index.html").as_uri())
    page.get_by_role("searchbox").fill("mill 1")
    expect(page.locator("#machines tbody tr:visible td.name")).to_have_text(["Mill 1 rotor-bars"])
