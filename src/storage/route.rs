//! Chooses whether the large writes of a file go past the page cache or through it.
//!
//! Past the cache they cost the processor next to nothing, so a fast disk always gets them. A slow disk makes the cache
//! the better buffer, unless fresh pages are slower still, as they are where a virtual machine has given its idle memory
//! back. Both speeds change while a job runs. So the file is written in short *stretches*, each of which is timed, and
//! the way that lost is tried again now and then.

use std::ops::Range;
use std::time::Duration;

use crate::system;

/// How long the writes of one stretch take. One stall of a fast disk then misleads only briefly.
const STRETCH: Duration = Duration::from_millis(40);
/// The way that lost is tried again after this many stretches.
const STRETCHES_BETWEEN_TRIALS: u32 = 12;
/// A disk that writes this many bytes a second is faster than the copy into the cache could be.
const FAST_DISK: f64 = 1.5e9;
/// The cache has to be this many times as fast as the disk, since it keeps a core busy.
const CACHE_HANDICAP: f64 = 1.5;
/// One file may fill this fraction of the memory with cached pages. Past that, the cache is no faster than the disk.
const CACHEABLE_FRACTION: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Route {
    #[default]
    Direct,
    Cached,
}

#[derive(Default)]
pub struct RouteChooser {
    /// The route of the current stretch, and how many stretches before it have had the same.
    current: Route,
    repeats: u32,
    /// What the current stretch has written, and how long that took.
    bytes: u64,
    elapsed: Duration,
    /// Bytes a second in the last stretch of each route, if it has had one.
    direct_rate: f64,
    cached_rate: Option<f64>,
    /// What has been written through the cache, in order.
    cached: Vec<Range<u64>>,
}

impl RouteChooser {
    pub fn for_writing(&self) -> Route {
        self.current
    }

    /// Bytes are read back the way that they were written.
    pub fn for_reading(&self, offset: u64) -> Route {
        let next = self.cached.partition_point(|written| written.end <= offset);
        let is_cached = self.cached.get(next).is_some_and(|written| written.start <= offset);
        if is_cached { Route::Cached } else { Route::Direct }
    }

    /// Notes that the bytes at `place` have been written by the current route, which took `elapsed`.
    pub fn note_write(&mut self, place: Range<u64>, elapsed: Duration) {
        self.bytes += place.end - place.start;
        self.elapsed += elapsed;
        if self.current == Route::Cached {
            match self.cached.last_mut().filter(|last| last.end == place.start) {
                Some(last) => last.end = place.end,
                None => self.cached.push(place),
            }
        }
        if self.elapsed >= STRETCH {
            self.end_stretch();
        }
    }

    fn end_stretch(&mut self) {
        let rate = std::mem::take(&mut self.bytes) as f64 / std::mem::take(&mut self.elapsed).as_secs_f64();
        match self.current {
            Route::Direct => self.direct_rate = rate,
            Route::Cached => self.cached_rate = Some(rate),
        }
        let next = self.next_route();
        self.repeats = if next == self.current { self.repeats.saturating_add(1) } else { 0 };
        self.current = next;
    }

    fn next_route(&self) -> Route {
        if self.direct_rate >= FAST_DISK || self.has_filled_cache() {
            return Route::Direct;
        }
        let is_cache_faster = self.cached_rate.is_none_or(|rate| rate > CACHE_HANDICAP * self.direct_rate);
        match self.current {
            Route::Direct if self.repeats >= STRETCHES_BETWEEN_TRIALS => Route::Cached,
            Route::Cached if self.repeats >= STRETCHES_BETWEEN_TRIALS => Route::Direct,
            _ if is_cache_faster => Route::Cached,
            _ => Route::Direct,
        }
    }

    fn has_filled_cache(&self) -> bool {
        let bytes: u64 = self.cached.iter().map(|written| written.end - written.start).sum();
        system::available_memory().is_some_and(|memory| bytes > memory / CACHEABLE_FRACTION)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the time that goes to cached writes, where the routes write at these rates in megabytes a second.
    fn cached_share(disk_rate: f64, cache_rate: f64) -> f64 {
        const WRITE: u64 = 1_000_000;
        let mut chooser = RouteChooser::default();
        let mut routes = Vec::new();
        let mut seconds = [0.0; 2];
        for start in (0..400).map(|number| number * WRITE) {
            let route = chooser.for_writing();
            let elapsed = 1.0 / if route == Route::Cached { cache_rate } else { disk_rate };
            chooser.note_write(start..start + WRITE, Duration::from_secs_f64(elapsed));
            routes.push((start, route));
            seconds[route as usize] += elapsed;
        }
        assert!(routes.iter().all(|&(start, route)| chooser.for_reading(start) == route));
        seconds[Route::Cached as usize] / seconds.iter().sum::<f64>()
    }

    #[test]
    fn most_writes_take_the_faster_route_and_are_read_back_by_it() {
        assert_eq!(cached_share(2000.0, 4000.0), 0.0);
        assert!(cached_share(100.0, 400.0) > 0.8);
        assert!(cached_share(400.0, 300.0) < 0.2);
    }
}
