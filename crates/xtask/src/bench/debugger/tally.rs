//! Compares what a debugger showed of two builds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Reading {
    arguments: Vec<i64>,
    /// The stack at each stop, outermost frame first.
    stops: Vec<Vec<Frame>>,
    stepped: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    function: String,
    file: String,
    line: u32,
    values: BTreeMap<String, Option<String>>,
}

impl Reading {
    /// An optimizer may remove allocations. An argument that differs between the true runs is an address.
    pub fn stops_like(&self, truth: &Self, again: &Self) -> bool {
        let mut arguments = self.arguments.iter().zip(&truth.arguments).zip(&again.arguments);
        self.stops.len() == truth.stops.len() && arguments.all(|((own, truth), again)| own == truth || truth != again)
    }
}

/// The values on which two true runs agree. The others are addresses, random numbers, or not yet set.
fn certain<'a>(truth: &'a Frame, again: &'a Frame) -> impl Iterator<Item = (&'a String, &'a String)> {
    let agreed = truth.values.iter().filter(|(name, value)| again.values.get(*name) == Some(value));
    agreed.filter_map(|(name, value)| Some((name, value.as_ref()?)))
}

/// Counts of values. Those that are not right are counted by variable and place.
#[derive(Default)]
pub struct Tally {
    right: usize,
    wrong: BTreeMap<String, usize>,
    unavailable: BTreeMap<String, usize>,
}

impl Tally {
    /// The variables of a frame that a tail call took away count as unavailable.
    pub fn of_stops(shown: &Reading, truth: &Reading, again: &Reading, counts: &dyn Fn(&str) -> bool) -> Self {
        let mut tally = Self::default();
        for ((stack, truth), again) in shown.stops.iter().zip(&truth.stops).zip(&again.stops) {
            let mut rest = &stack[..];
            for (truth, again) in truth.iter().zip(again) {
                let found = rest.iter().position(|frame| frame.function == truth.function);
                // In a recursion, a frame that is missing must not take the place of a later one.
                let is_later = |&index: &usize| index > 0 && rest[index].line != truth.line;
                let frame = found.filter(|index| !is_later(index)).and_then(|index| rest.split_off(..=index)?.last());
                for (variable, value) in certain(truth, again).filter(|_| counts(&truth.file)) {
                    tally.count(
                        truth,
                        variable,
                        frame.and_then(|frame| frame.values.get(variable)?.as_ref()).map(|shown| shown == value),
                    );
                }
            }
        }
        tally
    }

    /// Two builds need not stop at a line equally often, so a value is right if the true run has it at any visit of that
    /// line. An optimized build gets further in as many steps, so only its first visit of each line counts. The lines
    /// that were under way at the last call do not count, since only some builds stop in them on the way back.
    pub fn of_steps(shown: &Reading, truth: &Reading, again: &Reading, counts: &dyn Fn(&str) -> bool) -> Self {
        let place = |frame: &Frame| (frame.function.clone(), frame.line);
        let mut known: BTreeMap<_, BTreeMap<&String, BTreeSet<&String>>> = BTreeMap::new();
        let mut firsts = BTreeMap::new();
        again.stepped.iter().for_each(|frame| _ = firsts.entry(place(frame)).or_insert(frame));
        for frame in truth.stepped.iter().filter(|frame| counts(&frame.file)) {
            let values = known.entry(place(frame)).or_default();
            if let Some(again) = firsts.remove(&place(frame)) {
                values.extend(certain(frame, again).map(|(variable, _)| (variable, BTreeSet::new())));
            }
            values
                .iter_mut()
                .for_each(|(variable, seen)| seen.extend(frame.values.get(*variable).and_then(Option::as_ref)));
        }
        truth.stops.last().into_iter().flatten().for_each(|frame| _ = known.remove(&place(frame)));
        let mut tally = Self::default();
        for frame in &shown.stepped {
            for (variable, seen) in known.remove(&place(frame)).unwrap_or_default() {
                tally.count(
                    frame,
                    variable,
                    frame.values.get(variable).and_then(Option::as_ref).map(|shown| seen.contains(shown)),
                );
            }
        }
        tally
    }

    fn count(&mut self, frame: &Frame, variable: &str, is_right: Option<bool>) {
        let faults = match is_right {
            Some(true) => return self.right += 1,
            Some(false) => &mut self.wrong,
            None => &mut self.unavailable,
        };
        *faults.entry(format!("{variable} in {}:{}", frame.function, frame.line)).or_default() += 1;
    }

    pub fn cells(&self) -> [String; 3] {
        let [wrong, unavailable] = [&self.wrong, &self.unavailable].map(|faults| faults.values().sum::<usize>());
        let total = self.right + wrong + unavailable;
        let share = if total == 0 { "-".into() } else { format!("{:.1}%", 100.0 * self.right as f64 / total as f64) };
        [total.to_string(), share, wrong.to_string()]
    }

    pub fn print_commonest(&self, build: &str) {
        const MOST: usize = 20;
        for (fault, places) in [("wrong", &self.wrong), ("unavailable", &self.unavailable)] {
            let mut places: Vec<_> = places.iter().collect();
            places.sort_by_key(|place| std::cmp::Reverse(place.1));
            places.iter().take(MOST).for_each(|(place, count)| eprintln!("{build}: {count} times {fault}: {place}"));
        }
    }
}
