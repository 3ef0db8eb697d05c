//! Finds tests, and the marks that skip them, in source code. It goes by how lines start, and parses nothing.

use std::path::Path;

use foldhash::{HashMap, HashSet};

/// Beyond so many pairs of a lost test and a new one, nothing is taken for a rename by its body.
const MOST_PAIRS: usize = 250_000;

struct Language {
    endings: &'static [&'static str],
    /// How the line starts that begins a test.
    tests: &'static [&'static str],
    /// How a line starts that skips one.
    skips: &'static [&'static str],
}

#[rustfmt::skip]
const LANGUAGES: [Language; 8] = [
    Language {
        endings: &["py"],
        tests: &["def test", "async def test"],
        skips: &[
            "@pytest.mark.skip", "@pytest.mark.xfail", "@unittest.skip", "@unittest.expectedFailure", "@skip",
            "pytest.skip(", "pytest.xfail(", "self.skipTest(", "raise unittest.SkipTest",
            "pytestmark = pytest.mark.skip",
        ],
    },
    Language {
        endings: &["js", "jsx", "ts", "tsx", "mjs", "cjs", "mts", "cts"],
        tests: &["it(", "it.", "test(", "test.skip(\"", "test.skip('", "test.only", "test.each", "test.todo",
            "test.concurrent", "test.skipIf", "test.fixme", "xit(", "xtest(", "Deno.test("],
        skips: &[
            "it.skip", "test.skip", "describe.skip", "test.describe.skip", "it.todo", "test.todo", "test.fixme",
            "xit(", "xtest(", "xdescribe(", "this.skip(", "it.only", "test.only", "describe.only",
        ],
    },
    Language { endings: &["go"], tests: &["func Test", "func Fuzz"], skips: &["t.Skip"] },
    Language {
        endings: &["rs"],
        tests: &["#[test]", "#[tokio::test", "#[rstest", "#[async_std::test"],
        skips: &["#[ignore"],
    },
    Language {
        endings: &["rb"],
        tests: &["it ", "it(", "xit ", "specify ", "scenario ", "test \"", "test '", "def test_"],
        skips: &["xit ", "xdescribe ", "xcontext ", "skip \"", "skip '", "skip(", "pending \"", "pending '"],
    },
    Language {
        endings: &["php"],
        tests: &["public function test", "function test", "#[Test]", "it(", "test("],
        skips: &["$this->markTestSkipped(", "$this->markTestIncomplete(", "self::markTestSkipped("],
    },
    Language {
        endings: &["java", "kt"],
        tests: &["@Test", "@ParameterizedTest", "@RepeatedTest"],
        skips: &["@Disabled", "@Ignore"],
    },
    Language {
        endings: &["cs"],
        tests: &["[Fact", "[Theory", "[Test]", "[TestMethod"],
        skips: &["[Fact(Skip", "[Theory(Skip", "[Ignore"],
    },
];

impl Language {
    fn of(path: &Path) -> Option<&'static Self> {
        let ending = path.extension()?.to_str()?;
        LANGUAGES.iter().find(|language| language.endings.contains(&ending))
    }

    fn begins_test(&self, line: &str) -> bool {
        let is_fixture = line.starts_with("func TestMain(") || line.starts_with("@TestInstance");
        self.tests.iter().any(|start| line.starts_with(start)) && !is_fixture
    }

    fn skips(&self, line: &str) -> bool {
        self.skips.iter().any(|start| line.starts_with(start))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub tests: i32,
    pub skips: i32,
}

pub fn count(path: &Path, text: &str) -> Count {
    let Some(language) = Language::of(path) else { return Count::default() };
    text.lines().map(str::trim_start).fold(Count::default(), |count, line| Count {
        tests: count.tests + i32::from(language.begins_test(line)),
        skips: count.skips + i32::from(language.skips(line)),
    })
}

/// A mark that comes with a new test skips nothing that ran before.
pub fn added_skips(old: Count, new: Count) -> i32 {
    let added = new.skips - old.skips;
    if new.tests > old.tests { added.min(0) } else { added }
}

struct Test {
    name: String,
    /// Its lines after the name, up to the first that is indented no deeper.
    body: HashSet<String>,
    is_skipped: bool,
}

/// The tests of some files before and after a change.
#[derive(Default)]
pub struct Comparison {
    old: Vec<Test>,
    new: Vec<Test>,
}

impl Comparison {
    pub fn add(&mut self, path: &Path, old: &str, new: &str) {
        if let Some(language) = Language::of(path) {
            self.old.extend(tests(language, old));
            self.new.extend(tests(language, new));
        }
    }

    /// How many tests are gone, and how many that ran are now skipped. One that moved or was renamed is not gone.
    pub fn removed_and_skipped(self) -> (u32, u32) {
        let mut new: HashMap<String, Vec<Test>> = HashMap::default();
        self.new.into_iter().for_each(|test| new.entry(test.name.clone()).or_default().push(test));
        let (mut lost, mut skipped) = (Vec::new(), 0);
        for old in self.old {
            let namesakes = new.entry(old.name.clone()).or_default();
            let alike = namesakes.iter().rposition(|it| it.is_skipped == old.is_skipped);
            match alike.map(|at| namesakes.swap_remove(at)).or_else(|| namesakes.pop()) {
                Some(test) => skipped += u32::from(test.is_skipped && !old.is_skipped),
                None => lost.push(old),
            }
        }
        let mut added: Vec<Test> = new.into_values().flatten().collect();
        added.sort_by(|a, b| a.name.cmp(&b.name));
        if lost.len() * added.len() > MOST_PAIRS {
            return (lost.len().saturating_sub(added.len()) as u32, skipped);
        }
        let mut removed = 0;
        for old in lost {
            let shares_body =
                |it: &Test| 2 * it.body.intersection(&old.body).count() > old.body.len();
            match added.iter().position(shares_body).map(|at| added.swap_remove(at)) {
                Some(test) => skipped += u32::from(test.is_skipped && !old.is_skipped),
                None => removed += 1,
            }
        }
        (removed, skipped)
    }
}

fn tests(language: &Language, text: &str) -> Vec<Test> {
    let mut tests: Vec<Test> = Vec::new();
    // The indentation of the test that is being read, and of a skipped class or block around it.
    let (mut test_depth, mut skipped_depth) = (None, None);
    let (mut is_marked, mut is_file_skipped, mut lacks_name) = (false, false, false);
    for whole in text.lines() {
        let line = whole.trim();
        let depth = whole.len() - whole.trim_start().len();
        let (skips, is_attribute) = (language.skips(line), line.starts_with(['@', '#', '[']));
        // A bracket on a line of its own belongs to what came before.
        if !line.contains(char::is_alphanumeric) || line.starts_with(')') {
            continue;
        }
        test_depth.take_if(|start| depth <= *start && !lacks_name);
        skipped_depth.take_if(|start| depth <= *start);
        if language.begins_test(line) {
            let is_skipped = skips || is_marked || is_file_skipped || skipped_depth.is_some();
            tests.push(Test { name: name_in(line), body: HashSet::default(), is_skipped });
            (test_depth, is_marked) = (Some(depth), false);
            lacks_name = is_attribute && line.split(' ').count() == 1
                || line.ends_with(['(', ']']) && !line.contains("def ");
        } else if let (Some(test), Some(_)) = (tests.last_mut(), test_depth) {
            test.is_skipped |= skips;
            match lacks_name && !is_attribute {
                true => (test.name, lacks_name) = (name_in(line), false),
                false => drop(test.body.insert(line.to_owned())),
            }
        } else if skips && is_attribute {
            is_marked = true;
        } else if skips && line.starts_with("pytest") {
            is_file_skipped |= depth == 0;
        } else if skips || is_marked && line.contains("class ") {
            (skipped_depth, is_marked) = (Some(depth), false);
        } else if line.starts_with("def ") || line.contains("fn ") {
            is_marked = false;
        }
    }
    tests
}

/// A test's title in quotes, or else the word before its parameters.
fn name_in(line: &str) -> String {
    let title = line.split(['"', '\'', '`']).nth(1);
    let function = || line.split('(').next()?.split_whitespace().next_back();
    title.or_else(function).unwrap_or(line).to_owned()
}
