//! What the HTML page holds. A browser looks at it in `tests/consumers`.

use serde_json::json;

use crate::accounting::ledger::Ledger;
use crate::sandbox::{Ran, Sandbox};

fn page(ledgers: &[Ledger]) -> Ran {
    let sandbox = Sandbox::new();
    ledgers.iter().for_each(|ledger| drop(ledger.save(&sandbox)));
    let ran = sandbox.gov(&["report", "ledgers", "-o", "-"]).exits(0);
    for stray in ["NaN", "inf%", "http:", "https:", " src="] {
        assert!(!ran.stdout.contains(stray), "{stray} in {}", ran.stdout);
    }
    ran
}

#[test]
fn one_session_has_its_timeline_loop_and_steps() {
    let ran = page(&[Ledger::recovering("s", "Find the bug")]);
    let without_scripts = ran.stdout.split("<script").next().unwrap();
    assert_eq!(without_scripts.matches("<tr data-is").count(), 10);
    ran.says("Planning loop at step 5")
        .says("Step 5 was refused: PLANNING_LOOP")
        .says("Find the bug")
        .says("30% guide");
}

#[test]
fn many_sessions_open_with_the_cost_those_that_need_a_look_and_the_branches() {
    let on_main = |repo| json!({"repo": repo, "branch": "main"});
    let fine = Ledger::claude("fine").header(on_main("acme/app")).step(5, "run").end(9, "finished");
    let looping = Ledger::recovering("looping", "plan").header(on_main("acme/shop"));
    let page = page(&[fine, looping]).stdout;
    let places = [">Cost<", ">Sessions that need a look<", ">Branches<", ">Planning loops<"]
        .map(|it| page.find(it).unwrap());
    assert!(places.is_sorted(), "{places:?}");
    let section = |index: usize| page[places[index]..].split("</section>").next().unwrap();
    assert!(section(1).contains(">looping<") && !section(1).contains(">fine<"), "{}", section(1));
    assert_eq!(section(2).matches(">main<").count(), 2);
}

#[test]
fn sessions_with_no_time_or_years_apart_still_make_a_page() {
    let instant = Ledger::program("a").step(0, "plan").end(0, "finished");
    let waiting = Ledger::program("b").prompt(50).step(50, "read").end(50, "finished");
    let old = Ledger::silent("c").header(json!({"started_at": "1970-01-01T00:00:00Z"}));
    page(std::slice::from_ref(&instant));
    page(std::slice::from_ref(&waiting));
    page(std::slice::from_ref(&old)).says("Not governed");
    let many = page(&[instant, waiting, old]).says("1 session could not be fully seen");
    assert!(many.stdout.len() < 50_000);
}

#[test]
fn with_no_session_nothing_is_written() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["report", "--all", "-o", "page.html"]).exits(2).says("no session to report");
    assert!(!sandbox.work.join("page.html").exists());
}
