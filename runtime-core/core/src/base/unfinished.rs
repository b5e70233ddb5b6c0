//! Lists of commands that may still be running.

/// Makes room for one more, by dropping those that are over.
pub fn make_room<T>(commands: &mut Vec<T>, is_over: impl Fn(&T) -> bool) {
    if commands.len() == commands.capacity() {
        commands.retain(|command| !is_over(command));
        // Or a deep queue would have all its events asked about at each command.
        commands.reserve(commands.len());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    #[test]
    fn a_queue_that_stays_deep_costs_each_command_a_few_questions() {
        let (mut commands, questions) = (Vec::new(), Cell::new(0));
        for next in 0..20_000 {
            super::make_room(&mut commands, |&command| {
                questions.set(questions.get() + 1);
                command + 1023 < next
            });
            commands.push(next);
        }
        assert!(questions.get() < 3 * 20_000 && commands.len() <= 4096, "{questions:?}");
    }
}
