//! Makes the fixtures' layers ahead of the tests with real Pods, which run where nothing can be downloaded.

use flatplane_test_support::runtimes;

fn main() {
    for runtime in [runtimes::provider("", ""), runtimes::function("")] {
        println!("{}", runtime.layer.display());
    }
}
