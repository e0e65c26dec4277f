//! Adds up what each user has spent: `cargo run --example totals -- fixtures/users.csv fixtures/orders.csv`.
//!
//! Rows come in key order, so one user's total is all that the program keeps.

use spilljoin::{Error, Input, Job, Validate};

fn main() -> Result<(), Error> {
    let mut job = Job::join(std::env::args_os().skip(1).map(|path| Input::new(path).on("user_id")));
    job.select = ["user_id", "name", "price"].map(Into::into).into();
    job.validate = Some(Validate::OneToMany);
    job.memory = Some(64 << 20);

    let mut current: Option<(String, String, f64)> = None;
    let print = |(_, name, total): (String, String, f64)| println!("{name}: {total:.2}");
    let summary = job.for_each_row(|row| {
        let [id, name, price] = [0, 1, 2].map(|column| row.cells()[column].unwrap_or_default());
        current.take_if(|(last, ..)| last != id).into_iter().for_each(print);
        current.get_or_insert_with(|| (id.into(), name.into(), 0.0)).2 += price.parse().unwrap_or(f64::NAN);
    })?;
    current.into_iter().for_each(print);
    println!("orders without a user: {}", summary.inputs[1].unmatched);
    Ok(())
}
