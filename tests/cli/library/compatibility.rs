//! Programs written against the first release, whose queries took `&mut self`.

#![allow(unused_mut, reason = "the first release required `mut`")]

use std::ops::ControlFlow;
use std::path::Path;

use entire_prompts::{Error, Filters, History, Request, Tier};

use crate::support::run_isolated;

type TestResult = Result<(), Box<dyn std::error::Error>>;

fn run_documentation_examples() -> TestResult {
    let repo = include!("../../fixtures/doc_repo.rs");

    let mut history = History::open(&repo)?;
    let page = history.search(&Request::search("retry backoff"))?;
    assert_eq!(page.total, 3);
    let best = &page.hits[0];
    assert_eq!(best.tier, Some(Tier::Prompt));
    assert_eq!(best.turn.commits[0].subject, "Retry downloads");
    let snippet = best.snippet();
    assert_eq!(&snippet.text[snippet.highlights[1].clone()], "backoff");

    let mut history = History::open(&repo)?;
    let filters = Filters { agent: vec!["codex".into()], ..Filters::default() };
    let (mut next, mut prompts) = (Some(0), Vec::new());
    while let Some(skip) = next {
        let request = Request { filters: filters.clone(), skip, limit: 2, ..Request::default() };
        let page = history.search(&request)?;
        prompts.extend(page.hits.into_iter().map(|hit| hit.turn.prompt));
        next = page.next_skip;
    }
    assert_eq!(prompts.len(), 3);
    assert_eq!(history.show("HEAD")?[2].turn.prompt, "Remove the stale lock");
    Ok(())
}

fn call_methods_through_mutable_reference() -> TestResult {
    let repo = include!("../../fixtures/doc_repo.rs");
    let history: &mut History = &mut History::open_many(&[repo.path().to_owned()])?;
    history.on_notice(drop);
    history.on_merge_due(|_: &Path| {});
    let operations: [fn(&mut History) -> entire_prompts::Result<()>; 4] =
        [History::update, History::rebuild, History::compact, History::merge];
    operations.iter().try_for_each(|operation| operation(history))?;
    assert!(history.verify()?.is_empty());
    assert_eq!(History::status(history)?.turns, 3);

    let request = Request::default();
    assert_eq!(history.rank(&request)?.total, 3);
    assert_eq!(history.stats(&request)?.turns, 3);
    let mut hits = Vec::new();
    history.export(&Filters::default(), |hit| {
        hits.push(hit);
        ControlFlow::Continue(())
    })?;
    assert_eq!(history.neighbours(&hits[0], 1)?.len(), 2);
    assert!(matches!(history.why(Path::new("missing.rs"), None), Err(Error::NotFound(_))));
    assert!(history.sources()?.is_empty() && history.location().work_dir.is_some());
    Ok(())
}

#[test]
fn released_documentation_examples_compile_and_pass() {
    run_isolated(|| run_documentation_examples().unwrap());
}

#[test]
fn released_methods_are_callable_through_mutable_reference() {
    run_isolated(|| call_methods_through_mutable_reference().unwrap());
}
