//! From the contents of an object to its final bytes.

use std::sync::Arc;

use weir_db::Store;
use weir_ir::Result;
use weir_object::Contents;

use crate::{
    Config,
    assembler::{Assembled, Assembler},
};

pub struct Output {
    /// The object or its text, with what the assembler said if that was needed.
    pub assembled: Assembled,
    pub split_debug_info: Option<Vec<u8>>,
}

impl Output {
    /// `written` is what [`weir_object::write`] makes of `contents` in the form that `config` asks for, if that is known.
    pub fn new(
        contents: &Contents,
        written: Option<Arc<Vec<u8>>>,
        store: Option<&Store>,
        config: &Config,
    ) -> Result<Self> {
        let form = &config.debug_form;
        let written = written.map_or_else(|| weir_object::write(contents, form).map(Arc::new), Ok)?;
        let assembler = Assembler { contents, store, includes: &config.assembler_includes };
        let assemble = |text: &str| Ok(Arc::unwrap_or_clone(assembler.run(text)?.object));
        let text = || weir_object::assembler_text(contents, form, &written, &assemble);
        let mut assembled = if config.assembler_text {
            Assembled { object: Arc::new(text()?.into()), ..Assembled::default() }
        } else if contents.holds_assembly() {
            assembler.run(&text()?)?
        } else {
            Assembled { object: written, ..Assembled::default() }
        };
        let (has_debug_info, mut split_debug_info) = (contents.debug_info.is_some() && !config.assembler_text, None);
        if has_debug_info && (config.extracts_debug_info || config.debug_compression.is_some()) {
            let (rest, split) = crate::binutils::rearrange_debug_info(contents.target, &assembled.object, config)?;
            (assembled.object, split_debug_info) = (rest.into(), split);
        }
        Ok(Self { assembled, split_debug_info })
    }
}
