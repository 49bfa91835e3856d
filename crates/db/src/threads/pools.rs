//! The threads that queries run on.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};
use weir_ir::{Error, Result};

/// Enough for the deepest nesting of queries. Pages that are never touched cost nothing.
const STACK_SIZE: usize = 64 << 20;

thread_local! {
    /// The pool whose only thread this is, if [`spawn_worker`] made it.
    static OWN_POOL: OnceCell<Arc<ThreadPool>> = const { OnceCell::new() };
}

/// Starts `work` on a thread that its sessions with one job use as their own, which saves each a thread and a heap.
pub fn spawn_worker(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let pool = thread_pool(1)?;
    let own = pool.clone();
    pool.spawn(move || {
        OWN_POOL.with(|pool| _ = pool.set(own));
        work();
    });
    Ok(())
}

/// The threads of one session and its snapshots.
pub struct Threads {
    jobs: usize,
    pool: OnceLock<Arc<ThreadPool>>,
}

impl Threads {
    pub fn new(jobs: usize) -> Result<Self> {
        let threads = Self { jobs, pool: OnceLock::new() };
        threads.pool().map(|_| threads)
    }

    /// The pool for the calling thread. A worker's own serves no other thread, since the worker may be blocked.
    pub fn pool(&self) -> Result<Arc<ThreadPool>> {
        let own = OWN_POOL.with(|own| own.get().cloned()).filter(|_| self.jobs <= 1);
        if let Some(pool) = own.or_else(|| self.pool.get().cloned()) {
            return Ok(pool);
        }
        let started = thread_pool(self.jobs)?;
        Ok(self.pool.get_or_init(|| started).clone())
    }
}

fn thread_pool(jobs: usize) -> Result<Arc<ThreadPool>> {
    let builder = ThreadPoolBuilder::new().num_threads(jobs.max(1)).stack_size(STACK_SIZE);
    let pool = builder.thread_name(|index| format!("worker {index}")).build();
    pool.map(Arc::new).map_err(|error| Error::new(format!("cannot start {jobs} threads: {error}")))
}
