//! The time that a live session's records carry.

use std::time::Instant;

use chrono::SubsecRound;

use crate::rule::step::Time;

/// The wall clock, except that time goes on at its own pace when that is set back.
///
/// It does follow a jump forward, since that is how the time a machine slept shows.
pub struct Clock {
    latest: Time,
    read_at: Instant,
}

impl Clock {
    pub fn after(latest: Time, instant: Instant) -> Self {
        Self { latest, read_at: instant }
    }

    pub fn latest(&self) -> Time {
        self.latest.trunc_subsecs(3)
    }

    pub fn read(&mut self, wall: Time, instant: Instant) -> Time {
        *self = Self::after(wall.max(self.latest + (instant - self.read_at)), instant);
        self.latest()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_clock_that_jumps_back_loses_no_time() {
        let (start, at) = (Instant::now(), |seconds| Time::from_timestamp_secs(seconds).unwrap());
        let mut clock = Clock::after(at(5000), start);
        let readings = [(5001, 1), (1400, 3), (1405, 8), (9000, 9)];
        let read = readings.map(|(wall, passed)| {
            clock.read(at(wall), start + Duration::from_secs(passed)).timestamp()
        });
        assert_eq!(read, [5001, 5003, 5008, 9000]);
    }
}
