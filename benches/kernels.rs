//! The scanner, the run sort and the merge: `cargo bench --features internals --bench kernels`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use spilljoin::internals;

const ROWS: u64 = 500_000;

fn keys() -> [(&'static str, Vec<String>); 3] {
    let random = |n: u64| xxhash_rust::xxh3::xxh3_128(&n.to_le_bytes());
    let users = || (0..ROWS).map(|row| (random(row) % 2_000_000) as u64);
    [
        ("integers", users().map(|user| user.to_string()).collect()),
        ("hex", users().map(|user| format!("{:032x}", random(user))).collect()),
        ("urls", users().map(|user| format!("https://accounts.example.com/customers/{user}")).collect()),
    ]
}

fn scanner(criterion: &mut Criterion) {
    for (shape, cell) in [("plain", "stationery"), ("quoted", "\"pens, \"\"blue\"\"\nand red\"")] {
        let csv: String = (0..30_000).map(|row| format!("{},{row},{cell},19.99\n", row * 7919)).collect();
        let mut group = criterion.benchmark_group(format!("scan {shape}"));
        group.throughput(Throughput::Bytes(csv.len() as u64));
        for (name, mut scan) in internals::scanners(csv.as_bytes()) {
            assert_eq!(scan(), 30_000);
            group.bench_function(name, |bencher| bencher.iter(&mut scan));
        }
    }
}

fn sort_and_merge(criterion: &mut Criterion) {
    for (shape, keys) in keys() {
        let mut group = criterion.benchmark_group(shape);
        group.throughput(Throughput::Elements(ROWS));
        let mut sort = internals::sorter(&keys);
        group.bench_function("sort", |bencher| bencher.iter(&mut sort));
        for runs in [4, 32, 256] {
            let mut merge = internals::merger(&keys, runs).unwrap();
            assert_eq!(merge(), Ok(keys.len()));
            group.bench_function(format!("merge of {runs} runs"), |bencher| bencher.iter(&mut merge));
        }
    }
}

criterion_group!(kernels, scanner, sort_and_merge);
criterion_main!(kernels);
