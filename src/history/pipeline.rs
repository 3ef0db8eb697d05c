//! Processes items in parallel, where one short stage in the middle must take them in order.
//!
//! An item stays with the thread that read it, which is faster than batches: its memory is still in that
//! core's cache, goes back to that thread's allocator, and no thread waits for a batch's longest item.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The total weight of items that a thread may hold while it waits for an earlier item.
const MOST_HELD: u64 = 16 << 20;

struct Shared<Part, InOrder> {
    state: Mutex<State<Part, InOrder>>,
    turn_moved: Condvar,
}

struct State<Part, InOrder> {
    /// The first item that no thread has taken.
    next: usize,
    /// The first item that `in_order` has not seen.
    turn: usize,
    read: BTreeMap<usize, Part>,
    in_order: InOrder,
}

impl<Part, InOrder> Shared<Part, InOrder> {
    fn lock(&self) -> MutexGuard<'_, State<Part, InOrder>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a panic from leaving the other threads waiting for a turn that never comes.
struct Release<'a, Part, InOrder>(&'a Shared<Part, InOrder>);

impl<Part, InOrder> Drop for Release<'_, Part, InOrder> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut state = self.0.lock();
            (state.next, state.turn) = (usize::MAX, usize::MAX);
            self.0.turn_moved.notify_all();
        }
    }
}

/// Gives each item to `read`, `in_order` and `finish`, and returns the results in the order of the items.
pub fn run<Item: Sync, Part: Send, Out: Send>(
    items: &[Item],
    weight: impl Fn(&Item) -> u64 + Sync,
    read: impl Fn(&Item) -> Part + Sync,
    in_order: impl FnMut(&Item, &mut Part) + Send,
    finish: impl Fn(&Item, Part) -> Out + Sync,
) -> Vec<Out> {
    let state = State { next: 0, turn: 0, read: BTreeMap::new(), in_order };
    let shared = Shared { state: Mutex::new(state), turn_moved: Condvar::new() };
    let work = |_: rayon::BroadcastContext<'_>| {
        let _release = Release(&shared);
        let (mut own, mut held, mut done) = (VecDeque::new(), 0, Vec::new());
        loop {
            let mut state = shared.lock();
            if let Some(at) = own.pop_front_if(|at| *at < state.turn) {
                let part = state.read.remove(&at);
                drop(state);
                held -= weight(&items[at]);
                done.extend(part.map(|part| (at, finish(&items[at], part))));
            } else if state.next < items.len() && held < MOST_HELD {
                let at = state.next;
                state.next += 1;
                drop(state);
                let part = read(&items[at]);
                own.push_back(at);
                held += weight(&items[at]);
                let State { turn, read, in_order, .. } = &mut *shared.lock();
                read.insert(at, part);
                while let Some(part) = read.get_mut(turn) {
                    in_order(&items[*turn], part);
                    *turn += 1;
                }
                shared.turn_moved.notify_all();
            } else if own.is_empty() {
                return done;
            } else {
                drop(shared.turn_moved.wait(state));
            }
        }
    };
    let mut done: Vec<(usize, Out)> = rayon::broadcast(work).into_iter().flatten().collect();
    done.sort_unstable_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, out)| out).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_four_threads<T: Send>(job: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap().install(job)
    }

    #[test]
    fn the_middle_stage_and_the_results_keep_the_order_of_the_items() {
        let (items, mut seen) = ((0..5000).collect::<Vec<u64>>(), 0);
        let weight = |item: &u64| item % 3 * MOST_HELD / 2;
        let read = |item: &u64| {
            (0..item % 7).for_each(|_| std::thread::yield_now());
            0
        };
        let number = |_: &u64, part: &mut u64| (*part, seen) = (seen, seen + 1);
        assert_eq!(on_four_threads(|| run(&items, weight, read, number, |_, part| part)), items);
    }

    #[test]
    #[should_panic = "the first item"]
    fn a_panic_leaves_no_thread_waiting() {
        let read = |item: &u8| assert!(*item != 0, "the first item");
        on_four_threads(|| run(&[0, 1, 2, 3, 4], |_| MOST_HELD, read, |_, ()| (), |_, ()| ()));
    }
}
