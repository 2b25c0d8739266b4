//! Pattern-defeating quicksort, tuned so that equal items end up where Go's `sort.Slice` leaves them.
//!
//! That sort is stable up to 12 items and no further. The order of a tie decides which EnvironmentConfig wins a merge
//! and which objects `maxMatch` keeps, so any other correct sort would give other children.

use std::ops::Range;

/// Up to this many items are sorted by insertion.
const SHORT: usize = 12;

/// From this many on, the pivot is chosen among nine items, and a few strays in a sorted run are put in place.
const LONG: usize = 50;

pub(super) fn sort<T>(items: &mut [T], less: impl Fn(&T, &T) -> bool) {
    let len = items.len();
    Sorter { items, less }.sort(0..len, usize::BITS - len.leading_zeros());
}

struct Sorter<'a, T, F> {
    items: &'a mut [T],
    less: F,
}

impl<T, F: Fn(&T, &T) -> bool> Sorter<'_, T, F> {
    fn less(&self, left: usize, right: usize) -> bool {
        self.items.get(left).zip(self.items.get(right)).is_some_and(|(left, right)| (self.less)(left, right))
    }

    /// After `chances` lopsided splits the rest is left to heapsort.
    fn sort(&mut self, mut range: Range<usize>, mut chances: u32) {
        let (mut balanced, mut undisturbed) = (true, true);
        while range.len() > SHORT {
            let Range { start, end } = range;
            if chances == 0 {
                return self.heapsort(range);
            }
            if !balanced {
                self.scatter(start..end);
                chances -= 1;
            }
            let (mut pivot, inversions) = self.pivot(start..end);
            let descending = inversions == 12;
            if descending {
                self.items.get_mut(start..end).into_iter().for_each(<[T]>::reverse);
                pivot = start + (end - 1 - pivot);
            }
            if balanced && undisturbed && (descending || inversions == 0) && self.finish_if_nearly_sorted(start..end) {
                return;
            }
            // The item before the range is no greater than any in it. If the pivot equals it, its equals are done.
            let is_least = start > 0 && !self.less(start - 1, pivot);
            self.items.swap(start, pivot);
            if is_least {
                range.start = self.split(start + 1..end, |this, at| !this.less(start, at)).0;
                continue;
            }
            let (boundary, moved) = self.split(start + 1..end, |this, at| this.less(at, start));
            self.items.swap(start, boundary - 1);
            let (left, right) = (start..boundary - 1, boundary..end);
            // The pivot counts towards the right side.
            let (smaller, weight, larger) = if left.len() <= right.len() {
                (left.clone(), left.len(), right)
            } else {
                (right.clone(), right.len() + 1, left)
            };
            (balanced, undisturbed) = (weight >= (end - start) / 8, !moved);
            self.sort(smaller, chances);
            range = larger;
        }
        range.clone().for_each(|at| self.sink(at, range.start));
    }

    /// Moves an item towards `floor` until the one before it is no greater.
    fn sink(&mut self, mut at: usize, floor: usize) {
        while at > floor && self.less(at, at - 1) {
            self.items.swap(at, at - 1);
            at -= 1;
        }
    }

    /// Puts the items that are `low` first. Returns where the others start, and whether any had to move.
    fn split(&mut self, mut rest: Range<usize>, low: impl Fn(&Self, usize) -> bool) -> (usize, bool) {
        let mut moved = false;
        loop {
            while !rest.is_empty() && low(self, rest.start) {
                rest.start += 1;
            }
            while !rest.is_empty() && !low(self, rest.end - 1) {
                rest.end -= 1;
            }
            let Some((first, last)) = rest.clone().next().zip(rest.clone().next_back()) else {
                return (rest.start, moved);
            };
            self.items.swap(first, last);
            (rest, moved) = (first + 1..last, true);
        }
    }

    /// The median of the quartiles, and how many of the comparisons on the way were out of order.
    fn pivot(&self, range: Range<usize>) -> (usize, u32) {
        let mut inversions = 0;
        let mut median = |three: [usize; 3]| {
            let mut ordered = |low, high| {
                let inverted = self.less(high, low);
                inversions += u32::from(inverted);
                if inverted { (high, low) } else { (low, high) }
            };
            let [a, b, c] = three;
            let (a, b) = ordered(a, b);
            let (b, _) = ordered(b, c);
            ordered(a, b).1
        };
        let mut samples = [1, 2, 3].map(|quarter| range.start + range.len() / 4 * quarter);
        if range.len() >= LONG {
            samples = samples.map(|at| median([at - 1, at, at + 1]));
        }
        (median(samples), inversions)
    }

    fn finish_if_nearly_sorted(&mut self, range: Range<usize>) -> bool {
        let mut from = range.start + 1;
        for _ in 0..5 {
            let Some(stray) = (from..range.end).find(|at| self.less(*at, at - 1)) else { return true };
            if range.len() < LONG {
                return false;
            }
            self.items.swap(stray, stray - 1);
            self.sink(stray - 1, range.start);
            let mut at = stray + 1;
            while at < range.end && self.less(at, at - 1) {
                self.items.swap(at, at - 1);
                at += 1;
            }
            from = stray;
        }
        false
    }

    /// Swaps three items in the middle with others, picked by a xorshift generator that the length seeds.
    fn scatter(&mut self, range: Range<usize>) {
        let (len, middle) = (range.len(), range.start + range.len() / 4 * 2);
        let mut state = len as u64;
        for at in middle - 1..=middle + 1 {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            let other = state as usize & ((len + 1).next_power_of_two() - 1);
            self.items.swap(at, range.start + other % len);
        }
    }

    fn heapsort(&mut self, range: Range<usize>) {
        let (base, len) = (range.start, range.len());
        (0..=(len - 1) / 2).rev().for_each(|root| self.sift_down(base, root, len));
        for last in (0..len).rev() {
            self.items.swap(base, base + last);
            self.sift_down(base, 0, last);
        }
    }

    fn sift_down(&mut self, base: usize, mut root: usize, len: usize) {
        while 2 * root + 1 < len {
            let left = 2 * root + 1;
            let child = left + usize::from(left + 1 < len && self.less(base + left, base + left + 1));
            if !self.less(base + root, base + child) {
                return;
            }
            self.items.swap(base + root, base + child);
            root = child;
        }
    }
}
