// Keeps two threads busy, then asks for the CPUs and starts a child.
use std::{process::Command, thread, time::Instant};

fn spin() {
    let start = Instant::now();
    while start.elapsed().as_secs() < 1 {}
}

fn main() {
    let other = thread::spawn(spin);
    spin();
    other.join().unwrap();
    println!("{}", thread::available_parallelism().unwrap());
    Command::new("nproc").status().unwrap();
}
