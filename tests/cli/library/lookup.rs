//! Lookup of a repository and of a turn.

use std::path::Path;

use entire_prompts::{Error, Evidence, History, Request, TurnId};

use crate::support::{
    CheckpointBuilder, SessionBuilder, TestRepo, make_checkpoint_id, run_isolated,
    run_isolated_with_env,
};

#[test]
fn get_turn_returns_turn_with_reply_until_it_is_deleted() {
    run_isolated(|| {
        let repo = TestRepo::new();
        let session = SessionBuilder::new("s-1").add_prompt("cap the retries").add_reply("Capped.");
        let checkpoint = CheckpointBuilder::new(&make_checkpoint_id(0)).add_session(&session);
        repo.write_checkpoint(&checkpoint);
        let history = History::open(repo.path()).unwrap();
        let request = Request { with_replies: true, ..Request::default() };
        let expected = history.search(&request).unwrap().hits.remove(0).turn;
        assert_eq!(expected.reply, "Capped.");
        assert_eq!(history.get_turn(expected.id).unwrap().as_ref(), Some(&expected));
        assert_eq!(history.get_turn(TurnId(!expected.id.0)).unwrap(), None);
        repo.remove_checkpoint(&checkpoint);
        assert_eq!(history.get_turn(expected.id).unwrap(), None);
    });
}

#[test]
fn open_ignores_git_dir_and_open_from_environment_uses_it() {
    run_isolated_with_env(&[("GIT_DIR", "missing.git")], || {
        let repo = TestRepo::with_prompts(&["hello"]);
        assert_eq!(History::open(repo.path()).unwrap().show("s-1").unwrap().len(), 1);
        let error = History::open_from_environment(repo.path()).err();
        std::assert_matches!(error, Some(Error::NotARepository(_)));
    });
}

#[test]
fn why_attributes_file_in_each_clone_of_shared_turn() {
    run_isolated(|| {
        let first_clone = TestRepo::new();
        let second_clone = first_clone.create_sibling("clone");
        let (id, line) = (make_checkpoint_id(0), "const MAX_RETRIES: u8 = 5;\n");
        let session = SessionBuilder::new("s-1").add_prompt("cap it").add_write("net.rs", line);
        let roots = [&first_clone, &second_clone].map(|repo| {
            repo.write_checkpoint(&CheckpointBuilder::new(&id).add_session(&session));
            repo.commit_with_trailer(&id, "Cap", &[("net.rs", line)]);
            repo.path().to_owned()
        });
        let history = History::open_many(&roots).unwrap();
        for root in roots.iter().map(Path::new) {
            let cause = history.why(&root.join("net.rs"), Some(1..=1)).unwrap().causes.remove(0);
            assert_eq!((cause.evidence, cause.hit.repo.as_deref()), (Evidence::Edit, Some(root)));
        }
    });
}
