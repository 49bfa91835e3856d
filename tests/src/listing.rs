//! SSA text that a generator writes line by line.

#[derive(Default)]
pub struct Listing {
    pub text: String,
    names: u32,
}

impl Listing {
    pub fn line(&mut self, line: String) {
        self.text += &(line + "\n");
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    /// Writes a definition, and returns its new name.
    pub fn value(&mut self, definition: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {definition}"));
        name
    }
}
