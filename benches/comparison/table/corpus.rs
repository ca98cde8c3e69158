//! One repository, its queries, and each engine's index of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use entire_prompts::{History, Request, Status};
use entire_prompts_comparison::texts::{export_texts, import_texts};
use entire_prompts_generator::git::{capture_stdout, create_git_command};
use entire_prompts_generator::queries::{
    QueryClass, QuerySampler, SAMPLED_PROMPT_COUNT, read_query_classes,
};

use crate::process::{ResourceUsage, measure_resource_usage, preload_directory};
use crate::product::{add_search_args, update_index};
use crate::settings::Settings;

/// The number of queries on which the variants of a search are compared.
const BASELINE_QUERY_COUNT: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Product,
    Tantivy,
    Sqlite,
    Ripgrep,
}

impl Engine {
    pub const ALL: [Self; 4] = [Self::Product, Self::Tantivy, Self::Sqlite, Self::Ripgrep];

    pub fn name(self) -> &'static str {
        match self {
            Self::Product => "entire-prompts",
            Self::Tantivy => "tantivy",
            Self::Sqlite => "SQLite FTS5",
            Self::Ripgrep => "ripgrep",
        }
    }
}

pub struct Corpus<'a> {
    pub settings: &'a Settings,
    pub repo: &'a Path,
    /// The cache directory. Its name is a hash of the repository's refs, so no peer uses a stale
    /// index.
    cache_directory: PathBuf,
}

impl<'a> Corpus<'a> {
    pub fn new(settings: &'a Settings, repo: &'a Path) -> Result<Self> {
        let mut list_refs =
            create_git_command(repo, &["for-each-ref"]).stdout(Stdio::piped()).spawn()?;
        let mut hash_object = create_git_command(repo, &["hash-object", "--stdin"]);
        hash_object.stdin(list_refs.stdout.take().expect("list_refs.stdout must be piped"));
        let refs_hash = capture_stdout(&mut hash_object)?;
        ensure!(
            list_refs.wait()?.success(),
            "repository path {} is not a git repository",
            repo.display()
        );
        Ok(Self { settings, repo, cache_directory: settings.work_directory.join(&refs_hash[..12]) })
    }

    pub fn create_product_command(&self) -> Command {
        self.settings.create_product_command(self.repo)
    }

    /// Updates the index with the binary, and opens it with the library.
    pub fn open_history(&self) -> Result<History> {
        update_index(|| self.create_product_command())?;
        Ok(History::open(self.repo)?)
    }

    pub fn read_status(&self) -> Result<Status> {
        Ok(self.open_history()?.status()?)
    }

    pub fn load_query_classes(&self) -> Result<Vec<QueryClass>> {
        if let Some(path) = &self.settings.query_file {
            return read_query_classes(path);
        }
        let request = Request { limit: SAMPLED_PROMPT_COUNT, ..Request::default() };
        let hits = self.open_history()?.search(&request)?.hits;
        let prompts: Vec<_> = hits.iter().map(|hit| hit.turn.prompt.as_str()).collect();
        QuerySampler::new(self.settings.seed, History::highlights).sample_classes(&prompts)
    }

    /// Returns an evenly spaced sample of the queries with one to three words.
    pub fn load_baseline_queries(&self) -> Result<Vec<String>> {
        let classes = self.load_query_classes()?;
        let mut queries: Vec<_> = classes.into_iter().flat_map(|class| class.queries).collect();
        queries.retain(|query| !query.contains('"') && extract_clauses(query).len() <= 3);
        ensure!(!queries.is_empty(), "no query for {} has 1 to 3 words", self.repo.display());
        let step = queries.len().div_ceil(BASELINE_QUERY_COUNT);
        Ok(queries.into_iter().step_by(step).collect())
    }

    pub fn build_peer_indexes(&self) -> Result<()> {
        Engine::ALL[1..].iter().try_for_each(|&peer| self.ensure_index(peer).map(drop))
    }

    /// Returns the directory that `engine` searches, after building it if it is missing.
    pub fn ensure_index(&self, engine: Engine) -> Result<PathBuf> {
        match engine {
            Engine::Product => Ok(self.read_status()?.location),
            Engine::Ripgrep => {
                self.ensure_cached(engine, |directory| match &self.settings.text_file {
                    Some(path) => import_texts(path, directory),
                    None => export_texts(&self.open_history()?, directory),
                })
            }
            Engine::Tantivy | Engine::Sqlite => self.ensure_cached(engine, |directory| {
                let usage = self.build_peer_index(engine, directory)?;
                Ok(fs::write(self.build_usage_path(engine), serde_json::to_vec(&usage)?)?)
            }),
        }
    }

    /// Builds the index of `peer` in `index_directory`, with its input in the page cache.
    pub fn build_peer_index(&self, peer: Engine, index_directory: &Path) -> Result<ResourceUsage> {
        let text_directory = self.ensure_index(Engine::Ripgrep)?;
        preload_directory(&text_directory)?;
        let mut command = self.create_peer_command(peer);
        measure_resource_usage(command.arg("build").arg(text_directory).arg(index_directory))
    }

    /// Returns the resource usage recorded when the cached index of `peer` was built.
    pub fn read_build_usage(&self, peer: Engine) -> Result<ResourceUsage> {
        self.ensure_index(peer)?;
        Ok(serde_json::from_slice(&fs::read(self.build_usage_path(peer))?)?)
    }

    /// Creates the command that prints the first page of results of `engine` for `query`.
    pub fn create_search_command(&self, engine: Engine, query: &str) -> Command {
        let mut command;
        match engine {
            Engine::Product => return add_search_args(self.create_product_command(), query),
            Engine::Tantivy | Engine::Sqlite => {
                command = self.create_peer_command(engine);
                command.arg("search").arg(self.peer_directory(engine)).args(extract_clauses(query));
            }
            // ripgrep only counts matching turns, without ranking or stemming.
            Engine::Ripgrep => {
                command = Command::new("rg");
                command.args(["--no-config", "--no-ignore", "--no-unicode", "-icF"]);
                command.args(extract_clauses(query).into_iter().flat_map(|clause| ["-e", clause]));
                command.arg(self.peer_directory(engine));
            }
        }
        command
    }

    /// Creates a command that runs `peer`, which must be tantivy or SQLite.
    fn create_peer_command(&self, peer: Engine) -> Command {
        let program_name = if peer == Engine::Tantivy { "peer-tantivy" } else { "peer-sqlite" };
        self.settings.create_program_command(program_name)
    }

    /// Returns the directory of `peer`, after creating it atomically with `populate` if it is
    /// missing.
    fn ensure_cached(
        &self,
        peer: Engine,
        populate: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let directory = self.peer_directory(peer);
        if !directory.exists() {
            eprintln!("building {}", directory.display());
            fs::create_dir_all(&self.cache_directory)?;
            let temp_directory = tempfile::tempdir_in(&self.cache_directory)?;
            populate(temp_directory.path())?;
            fs::rename(temp_directory.keep(), &directory)?;
        }
        Ok(directory)
    }

    fn peer_directory(&self, peer: Engine) -> PathBuf {
        self.cache_directory.join(peer.name().to_lowercase().replace(' ', "-"))
    }

    fn build_usage_path(&self, peer: Engine) -> PathBuf {
        self.peer_directory(peer).with_extension("json")
    }
}

/// Returns the words and phrases that the product searches for, so that peers run an equivalent
/// query. These are the highlights of `query` in its own text, which exclude its stop words.
pub fn extract_clauses(query: &str) -> Vec<&str> {
    History::highlights(query, query).into_iter().map(|span| &query[span]).collect()
}
