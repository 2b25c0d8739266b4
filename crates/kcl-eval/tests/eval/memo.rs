//! Which calls are evaluated again.

use flatplane_kcl_eval::{Counts, Options};
use futures::future::join_all;

use crate::{arguments, evaluator, inline, text};

#[tokio::test]
async fn the_same_call_is_evaluated_once_even_if_it_fails() {
    let (evaluator, program) = (evaluator(), inline("a = 6 // option('n')"));
    for (n, expected) in [("2", "a: 3"), ("3", "a: 2"), ("None", "unsupported operand")] {
        let options = arguments(&[("n", n)]);
        let mut results = join_all((0..9).map(|_| text(&evaluator, &program, &options))).await;
        results.push(text(&evaluator, &program, &options).await);
        assert!(results.iter().all(|result| result.contains(expected)), "{results:?}");
    }
    assert_eq!(evaluator.counts(), Counts { evaluations: 3, memo_hits: 27 });
}

#[tokio::test]
async fn a_waiting_caller_takes_over_from_one_that_gives_up() {
    let (evaluator, program, options) = (evaluator(), inline("a = len(range(200000))"), Options::default());
    let (mut first, second) = (Box::pin(text(&evaluator, &program, &options)), text(&evaluator, &program, &options));
    while evaluator.counts().evaluations == 0 {
        assert!(futures::poll!(&mut first).is_pending());
        tokio::task::yield_now().await;
    }
    tokio::pin!(second);
    assert!(futures::poll!(&mut second).is_pending());
    drop(first);
    assert_eq!(second.await, "a: 200000");
}

#[tokio::test]
async fn random_results_are_never_reused_nor_alike() {
    let (evaluator, program) = (evaluator(), inline("import crypto\na = crypto.uuid()"));
    let first = evaluator.run(&program, &Options::default()).await.unwrap();
    let second = evaluator.run(&program, &Options::default()).await.unwrap();
    assert!(!first.repeatable && first.yaml != second.yaml);
}

#[tokio::test]
async fn only_a_use_of_what_varies_loses_the_memo() {
    let evaluator = evaluator();
    for (code, repeatable) in [
        ("import datetime\na = datetime.now()", false),
        ("import datetime\na = datetime.today()", false),
        ("import datetime\na = datetime.date()", false),
        ("import datetime as d\na = \"${d.ticks()}\"", false),
        ("import datetime\n_f = datetime.now\na = _f()", false),
        ("import net\na = net.fqdn('')", false),
        ("import file\na = file.exists('/')", false),
        ("import datetime\na = datetime.validate('2020', '%Y') # datetime.now()", true),
        ("import crypto\n_s = {uuid = 'x', crypto = 1}\na = crypto.md5(_s.uuid)\nb = _s.crypto", true),
        (
            "import datetime\nschema S:\n    '''datetime.now()'''\n    date?: str\n    datetime?: str\na = S {}.date",
            true,
        ),
    ] {
        let output = evaluator.run(&inline(code), &Options::default()).await;
        assert_eq!(output.map(|output| output.repeatable), Ok(repeatable), "{code}");
    }
    let overridden = Options { overrides: vec!["a=datetime.now()".into()], ..Options::default() };
    assert!(!evaluator.run(&inline("import datetime\na = ''"), &overridden).await.unwrap().repeatable);
}

#[tokio::test]
async fn the_least_recently_used_results_make_room() {
    let (evaluator, program) = (evaluator(), inline("print(option('c') * 1750000)"));
    for letter in ["a", "b", "c", "d", "a", "e", "a", "b"] {
        evaluator.run(&program, &arguments(&[("c", letter)])).await.unwrap();
    }
    assert_eq!(evaluator.counts(), Counts { evaluations: 6, memo_hits: 2 });
}
