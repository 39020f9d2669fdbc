//! Moves a donor's memory to where CRIU asks for it. V8's heap is thousands of small mappings, which
//! lie side by side both there and here. So a move is put off, and those that go on from it join it.

use core::ffi::{c_int, c_void};

use super::c::_exit;

const TO_FIXED_PLACE: c_int = 3;

unsafe extern "C" {
    fn mremap(from: *mut c_void, old: usize, new: usize, flags: c_int, ...) -> *mut c_void;
}

/// From where, to where, and how much.
static mut PUT_OFF: [usize; 3] = [0; 3];

/// The caller gives up what is at `to`, and touches neither place before [`finish`].
pub unsafe fn begin(from: usize, to: usize, length: usize) {
    // SAFETY: there is one thread.
    unsafe {
        let [first, target, so_far] = PUT_OFF;
        if [first + so_far, target + so_far] == [from, to] {
            PUT_OFF = [first, target, so_far + length];
        } else {
            finish();
            PUT_OFF = [from, to, length];
        }
    }
}

/// Comes before each fork, and each other mapping. CRIU has no pages of its own for these, so only
/// its restorer touches them, and that has to be mapped first.
pub fn finish() {
    // SAFETY: there is one thread, and the caller of `begin` has vouched for both places.
    unsafe {
        let [from, to, length] = PUT_OFF;
        PUT_OFF = [0; 3];
        if length > 0 && mremap(from as _, length, length, TO_FIXED_PLACE, to) as usize != to {
            _exit(1);
        }
    }
}
