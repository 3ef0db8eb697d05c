use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::*;

fn values() -> impl Strategy<Value = Value> {
    let text = || "[a\"\\\\\né{,]{0,40}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 30, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn rebuild(json: Json<'_>) -> Value {
    match json.bytes()[0] {
        b'{' => json.entries().map(|(key, value)| (key.str().unwrap(), rebuild(value))).collect(),
        b'[' => json.items().map(rebuild).collect(),
        b'"' => json.str().into(),
        b't' | b'f' => json.is_true().into(),
        _ => json.number().into(),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_reads_what_serde_json_wrote_and_knows_when_it_is_cut_short(value in values()) {
        let (value, mut index) = (Value::from(vec![value]), Index::default());
        for text in [format!("{value}"), format!("{value:#}")] {
            let (json, end) = index.parse(text.as_bytes(), 0).unwrap();
            prop_assert_eq!((rebuild(json), end), (value.clone(), text.len()));
            for cut in 0..text.len() {
                let error = index.parse(&text.as_bytes()[..cut], 0).err();
                prop_assert_eq!(error, Some(SyntaxError { at: cut }));
            }
        }
    }
}

#[test]
fn a_fault_is_found_where_it_is() {
    let faults = [
        ("{\"a\":1,}", 7),
        ("[1,]", 3),
        ("{\"a\" 1}", 5),
        ("[1}", 2),
        ("[\"a\0\"]", 3),
        ("[nil]", 1),
    ];
    for (text, at) in faults {
        assert_eq!(
            Index::default().parse(text.as_bytes(), 0).err(),
            Some(SyntaxError { at }),
            "{text}"
        );
    }
}

#[test]
fn counts_and_times_are_read_however_they_are_spelt() {
    let mut index = Index::default();
    for text in ["12", "12.0", "\"12\""] {
        assert_eq!(index.parse(text.as_bytes(), 0).unwrap().0.number(), Some(12), "{text}");
    }
    let mut time = |text: &str| index.parse(text.as_bytes(), 0).unwrap().0.time();
    for text in ["60000", "\"1970-01-01T00:01:00Z\"", "\"1970-01-01 02:01:00+0200\""] {
        assert_eq!(time(text), DateTime::from_timestamp(60, 0), "{text}");
    }
    assert_eq!([time("\"+262142-12-31T23:59:59Z\""), time("\"\""), time("\"soon\"")], [None; 3]);
}

#[test]
fn a_document_is_one_whole_value() {
    let read = |text| Document::parse(text).root().get("a").string();
    assert_eq!(read(" {\"a\":\"\u{feff}b\\n\"}\r\n").as_deref(), Some("\u{feff}b\n"));
    assert_eq!(["", "{\"a\":\"b\"", "{\"a\":\"b\"} x"].map(read), [None, None, None]);
}
