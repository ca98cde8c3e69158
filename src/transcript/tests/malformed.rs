//! Tests of alternative serializations and malformed input.

use serde_json::Value;

use super::support::{
    build_assistant_record, build_user_record, collect_prompts, read_fixture, read_fixtures,
};
use crate::transcript::{DecodedTurn, Json, TranscriptPosition, decode_transcript, join_chunks};

/// Decodes `text`, which must have no unreadable record, and resets the positions of its turns.
fn decode_turns(text: &str) -> Vec<DecodedTurn> {
    let transcript = decode_transcript(text.as_bytes());
    assert_eq!(transcript.unreadable_record_count, 0, "{text}");
    let position = TranscriptPosition::default();
    transcript
        .turns
        .into_iter()
        .map(|turn| DecodedTurn {
            start_position: position,
            last_activity_position: position,
            ..turn
        })
        .collect()
}

#[test]
fn decode_ignores_serialization_differences() {
    for (file_name, text) in read_fixtures() {
        let values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        let values: Vec<Value> = values.map(Result::unwrap).collect();
        let serialize_values =
            |serialize: fn(&Value) -> String| values.iter().map(serialize).collect::<String>();
        let variants = [
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            format!("\n{}", text.replace('\n', "\n \n")),
            text.trim_end().into(),
            // Serializing a `Value` also sorts its keys.
            serialize_values(|value| format!("{value}\n")),
            serialize_values(|value| format!("{value:#}\n")),
            serialize_values(|value| {
                format!("{{\"new\":[{{\"text\":1}}],{}\n", &value.to_string()[1..])
            }),
        ];
        assert_eq!(decode_turns(&text).len(), 2, "{file_name}");
        for variant in variants {
            assert_eq!(decode_turns(&variant), decode_turns(&text), "{variant}");
        }
    }
}

#[test]
fn decode_accepts_record_arrays_and_quoted_numbers() {
    let text = read_fixture("claude-code.jsonl");
    assert_eq!(
        decode_turns(&format!("[{}]", text.trim().replace('\n', ",\n"))),
        decode_turns(&text)
    );
    assert_eq!(decode_turns(&text.replace(":100,", r#":"100","#)), decode_turns(&text));
}

#[test]
fn decode_skips_only_fields_of_wrong_type() {
    let text =
        read_fixture("claude-code.jsonl").replace(r#""gitBranch":"main""#, r#""gitBranch":[7]"#);
    let mut expected = decode_turns(&read_fixture("claude-code.jsonl"));
    expected.iter_mut().for_each(|turn| turn.branch = None);
    assert_eq!(decode_turns(&text), expected);
}

#[test]
fn decode_replaces_only_invalid_unicode() {
    let record = br#"{"type":"user","message":{"content":"a \ud83d b \ud83d\ude00 \\ud83d ?"}}"#;
    let record = record.map(|byte| if byte == b'?' { 0xff } else { byte });
    assert_eq!(collect_prompts(&decode_transcript(&record)), ["a \u{fffd} b 😀 \\ud83d \u{fffd}"]);
}

#[test]
fn decode_skips_only_malformed_lines() {
    let (first, second) = (build_user_record("one"), build_user_record("two"));
    let truncated = &build_assistant_record("lost").to_string()[..30];
    let deeply_nested = format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let tool_result =
        r#"{"message":{"role":"user","content":[{"tool_use_id":"t"}]},"type":"user"}"#;
    for (text, expected_unreadable_count) in [
        (format!("{truncated}\n{first}\n{second}\n{truncated}"), 2),
        (format!("{first}\n{deeply_nested}\n[1]\n{second}"), 2),
        (format!("{first}\n{truncated}{second}\n"), 1),
        (format!("{first}{second}\n"), 0),
        (format!("{first}\n{tool_result}{second}\n"), 0),
        (format!("{first}\n\0\0\0{second}\n"), 0),
        (format!("{first}\n{{\n{second}\n"), 1),
    ] {
        let transcript = decode_transcript(text.as_bytes());
        assert_eq!(
            (collect_prompts(&transcript), transcript.unreadable_record_count),
            (vec!["one", "two"], expected_unreadable_count)
        );
    }
}

#[test]
fn decode_skips_only_malformed_document_messages() {
    let text = read_fixture("gemini.json");
    let truncated = &text[..text.rfind("Added").unwrap()];
    for text in [truncated, &text.replace(r#""info""#, r#""info"#)] {
        let transcript = decode_transcript(text.as_bytes());
        assert_eq!(collect_prompts(&transcript), ["cap the retries", "add jitter"]);
        assert_eq!(transcript.unreadable_record_count, 1);
    }
}

#[test]
fn decode_reports_unknown_format_only_for_non_blank_input() {
    assert!(decode_transcript(b"{\"speaker\":\"me\"}\n").has_unknown_format);
    assert!(decode_transcript(b"plain text").has_unknown_format);
    assert!(!decode_transcript(b" \n").has_unknown_format);
}

#[test]
fn joined_chunks_decode_to_original_turns() {
    let text = read_fixture("codex.jsonl");
    let chunks = text.lines().map(|line| line.into()).collect();
    assert_eq!(join_chunks(chunks), text.trim_end().as_bytes());

    let text = read_fixture("gemini.json");
    let document: Value = serde_json::from_str(&text).unwrap();
    let build_chunk = |messages| serde_json::json!({"messages": messages}).to_string().into();
    let chunks = document["messages"].as_array().unwrap().chunks(2).map(build_chunk).collect();
    assert_eq!(
        decode_transcript(&join_chunks(chunks)).turns,
        decode_transcript(text.as_bytes()).turns
    );

    assert_eq!(join_chunks(vec![vec![b'a'; 50 << 20], vec![b'b']]).last_chunk(), Some(b"ab"));
}

#[test]
fn json_parse_lossy_accepts_bom_and_invalid_unicode() {
    let json = Json::parse_lossy(b"\xef\xbb\xbf{\"a\":\"\\ud83d\\u0041\xff\",\"b\":7}").unwrap();
    assert_eq!((json["a"].as_str(), json["b"].to_u64()), ("\u{fffd}A\u{fffd}", Some(7)));
    assert!(Json::parse_lossy(b"{\"a\":").is_err());
}
