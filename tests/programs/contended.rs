//! Two threads do their work under one mutex.
use std::sync::Mutex;

static LEDGER: Mutex<u64> = Mutex::new(1);

#[inline(never)]
fn rebalance(total: &mut u64) {
    let mut step = 0u64;
    while step < 1_000_000 {
        *total = (*total ^ (*total >> 7)) | step;
        *total ^= *total << 9;
        step += 1;
    }
}

fn main() {
    let work = || {
        for _ in 0..80 {
            rebalance(&mut LEDGER.lock().unwrap());
        }
    };
    for thread in [std::thread::spawn(work), std::thread::spawn(work)] {
        thread.join().unwrap();
    }
    println!("{}", *LEDGER.lock().unwrap() != 0);
}
