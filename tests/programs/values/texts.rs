//! Rust's ways to pass values.
use std::hint::black_box;

#[derive(Clone, Copy)]
enum Method {
    Get,
    Put,
}

struct Request {
    path: String,
    size: u32,
}

#[inline(never)]
fn greet(name: &str, times: i32, method: Method, weight: f64) -> usize {
    black_box((name, times, method, weight));
    black_box(name.len())
}

#[inline(never)]
fn serve(request: &Request) -> &str {
    black_box(request.size);
    black_box(&request.path[1..])
}

#[inline(never)]
fn repeat(times: u64) -> [f32; 4] {
    black_box([times as f32; 4])
}

fn main() {
    black_box(repeat(black_box(4)));
    black_box(Method::Get);
    let name = black_box(&"hello, world"[..5]);
    black_box(greet(name, black_box(-3), black_box(Method::Put), black_box(0.25)));
    let request = Request { path: String::from("/index"), size: 12 };
    black_box(serve(black_box(&request)));
}
