//! The calls by which a profiler hears that a function starts and ends.

use weir_ir::{Block, Builder, Facts, Function, Probes, Result, op};

use super::{Runtime, exits, finish, insert_ahead, own_address_with, start_of, take_probes};

pub fn call_profiler(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let Some((probes, runtimes)) = take_probes(f, Probes::OF_PROFILER, "a profiler's calls")? else { return Ok(()) };
    let (mut runtime, pointer) = (Runtime::default(), f.target.pointer);
    let hook = |runtime: &mut Runtime, b: &mut Builder, name: &str| {
        let args = [own_address_with(b, &[])[0], b.op(op::ReturnAddr, pointer, &[])];
        runtime.call(b, name, &args);
    };
    for exit in exits(f).into_iter().filter(|_| probes.contains(Probes::HOOKS)) {
        if f[exit].op != op::Resume {
            hook(&mut runtime, &mut Builder::before(f, exit), "__cyg_profile_func_exit");
        }
    }
    let start = start_of(f, Block::ENTRY);
    insert_ahead(f, start, |b| {
        if probes.contains(Probes::MCOUNT) {
            let caller = runtimes.mcount_takes_caller.then(|| b.op(op::ReturnAddr, pointer, &[]));
            b.f.attributes.frame_pointer |= caller.is_none();
            runtime.call(b, runtimes.mcount, caller.as_slice());
        }
        if probes.contains(Probes::HOOKS) {
            hook(&mut runtime, b, "__cyg_profile_func_enter");
        }
        if probes.contains(Probes::BARE_HOOK) {
            runtime.call(b, "__cyg_profile_func_enter_bare", &[]);
        }
    });
    finish(f)
}
