//! The way in: a call goes through the memo, waits its turn, and runs in a worker.

use std::{
    fmt,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use lru::LruCache;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{sync::OnceCell, time::Instant};

use crate::{
    Error, Options, Output, Program, Settings, Sight, Unavailable, library,
    memo::{Memo, Verdict},
    pool::Pool,
    protocol::{Call, Outcome, frame},
    report,
    sight::Survey,
    slots::Slots,
};

/// How long a failure to get ready stands, so that pip is not run at every reconcile.
const RETRY: Duration = Duration::from_secs(30);
const SURVEYS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1023);

/// Runs KCL programs. It does nothing until it is first used, and its clones share their workers and their memo.
#[derive(Clone)]
pub struct Evaluator(Arc<Shared>);

struct Shared {
    /// Set once a worker has run a program with it.
    library: OnceLock<PathBuf>,
    /// The last failure to get that far. Whoever is trying holds the lock.
    failure: tokio::sync::Mutex<Option<(Unavailable, Instant)>>,
    surveys: Mutex<LruCache<[u8; 32], Arc<OnceCell<Survey>>>>,
    memo: Memo,
    slots: Slots,
    pool: Pool,
    evaluations: AtomicU64,
    memo_hits: AtomicU64,
}

/// What an [`Evaluator`] has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Calls that went to a worker.
    pub evaluations: u64,
    /// Calls that got the result of an earlier or simultaneous one.
    pub memo_hits: u64,
}

impl Evaluator {
    /// An evaluator with no workers yet.
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared {
            library: OnceLock::new(),
            failure: tokio::sync::Mutex::default(),
            surveys: Mutex::new(LruCache::new(SURVEYS)),
            memo: Memo::new(),
            slots: Slots::new(settings.workers),
            pool: Pool::new(settings),
            evaluations: AtomicU64::new(0),
            memo_hits: AtomicU64::new(0),
        }))
    }

    /// Whether programs can be run: the library can be had and, if required, confinement too. The first call may
    /// download the library. A success stands for good, and a failure for 30 seconds.
    pub async fn availability(&self) -> Result<(), Unavailable> {
        self.library().await.map(drop)
    }

    /// Which of its arguments `program` can see. `options` matter for their overrides, selectors and `show_hidden`;
    /// their `arguments` do not. The program's files are read once for each identity.
    pub async fn sight(&self, program: &Program, options: &Options) -> Sight {
        let survey = Arc::clone(self.0.surveys.lock().get_or_insert(program.identity, Arc::default));
        let survey = survey.get_or_try_init(|| async {
            let surveyed = program.clone();
            let survey = tokio::task::spawn_blocking(move || Survey::of(&surveyed)).await.map_err(drop)?;
            if program.is_whole().await { Ok(survey) } else { Err(()) }
        });
        survey.await.unwrap_or(&Survey::unknown()).sight(options)
    }

    /// Evaluates `program`, unless the same call was made before and must give the same result. Dropping the future
    /// stops the program.
    pub async fn run(&self, program: &Program, options: &Options) -> Result<Output, Error> {
        let sight = self.sight(program, options).await;
        let call = frame(&Call::new(program, options));
        if sight.varies() {
            return self.evaluate(program, &call, &sight).await.result;
        }
        let key = Sha256::new().chain_update(program.identity).chain_update(&call);
        let key = key.chain_update(format!("{:?}", program.labels)).finalize().into();
        let mut evaluated = false;
        let evaluate = async {
            evaluated = true;
            self.evaluate(program, &call, &sight).await
        };
        let result = self.0.memo.get_or(key, evaluate).await;
        self.0.memo_hits.fetch_add((!evaluated).into(), Relaxed);
        result
    }

    /// The totals since it was made.
    pub fn counts(&self) -> Counts {
        Counts { evaluations: self.0.evaluations.load(Relaxed), memo_hits: self.0.memo_hits.load(Relaxed) }
    }

    async fn evaluate(&self, program: &Program, call: &[u8], sight: &Sight) -> Verdict {
        let answer = async {
            let library = self.library().await?;
            let running = async {
                self.0.evaluations.fetch_add(1, Relaxed);
                self.0.pool.call(library, call).await
            };
            let answer = self.0.slots.run(program.identity, running).await?;
            if program.is_whole().await { Ok(answer) } else { Err(Error::Incomplete) }
        };
        let answer = match answer.await {
            Ok(answer) => answer,
            Err(error) => return Verdict { result: Err(error), lasting: false },
        };
        // Unconfined, it can read files that its identity does not cover.
        let repeatable = !(sight.varies() || sight.reads_files() && answer.unconfined.is_some());
        let outcome = answer.outcome();
        let result = match outcome {
            Outcome::Succeeded => Ok(Output { yaml: answer.text.into(), log: answer.log, repeatable }),
            Outcome::Failed => Err(Error::Kcl(report::tidy(&answer.text, &program.labels))),
            Outcome::TooLarge => Err(Error::OutputTooLarge),
            Outcome::Refused => Err(Unavailable::Confinement(answer.unconfined.unwrap_or_default()).into()),
        };
        Verdict { result, lasting: repeatable && outcome != Outcome::Refused }
    }

    async fn library(&self) -> Result<&Path, Unavailable> {
        if let Some(library) = self.0.library.get() {
            return Ok(library);
        }
        // In a task of its own, so that callers who give up early cannot keep a slow start from ever finishing.
        let shared = Arc::clone(&self.0);
        let library = tokio::spawn(async move { shared.get_ready().await }).await;
        let library = library.map_err(|error| Unavailable::Worker(error.to_string()))??;
        Ok(self.0.library.get_or_init(|| library))
    }
}

impl Shared {
    async fn get_ready(&self) -> Result<PathBuf, Unavailable> {
        let mut failure = self.failure.lock().await;
        if let Some(library) = self.library.get() {
            return Ok(library.clone());
        }
        if let Some((error, _)) = failure.as_ref().filter(|(_, when)| when.elapsed() < RETRY) {
            return Err(error.clone());
        }
        let library = self.try_out().await.inspect_err(|error| *failure = Some((error.clone(), Instant::now())))?;
        Ok(self.library.get_or_init(|| library).clone())
    }

    /// Only a real call shows whether the library runs under this kernel's confinement.
    async fn try_out(&self) -> Result<PathBuf, Unavailable> {
        let library = library::obtain().await?;
        let answer = self.pool.call(&library, &frame(&Call::of("a = 1"))).await.map_err(|error| match error {
            Error::Unavailable(unavailable) => unavailable,
            other => Unavailable::Worker(format!("in a trial, {other}")),
        })?;
        match (answer.outcome(), answer.unconfined) {
            (Outcome::Refused, reason) => return Err(Unavailable::Confinement(reason.unwrap_or_default())),
            (Outcome::Succeeded, Some(reason)) => tracing::debug!(reason, "KCL programs are not fully confined"),
            (Outcome::Succeeded, None) => {}
            _ => return Err(Unavailable::Worker(format!("a trial failed: {}", answer.text))),
        }
        Ok(library)
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Evaluator").field(&self.counts()).finish()
    }
}
