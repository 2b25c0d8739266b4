//! The example at the end of each command's help.

use clap::Command;

/// In one table, since the kinds of trigger share their subcommands' types, and so that a test can parse each.
const EXAMPLES: &[&str] = &[
    "adopt --check --context production",
    "autoscale create hello --max 5 --metric cpu --value 70",
    "autoscale delete hello",
    "autoscale list -n shop",
    "completion zsh",
    "core init --context kind-kind --timeout 5m",
    "core start --context kind-kind",
    "function call hello --data 'name=Ada'",
    "function delete hello",
    "function deploy hello -r python --handler hello.greet -f hello.py",
    "function describe hello",
    "function list -n shop",
    "function logs hello --follow",
    "function run -r python --handler hello.greet -f hello.py",
    "function update hello -f hello.py",
    "intercept function-db --to localhost:9443 --for database/orders -n shop",
    "pause --deletes --reason 'a bad Composition is rolling out'",
    "plan -f composition.yaml",
    "rbac init --context kind-kind",
    "rbac start --context kind-kind",
    "render app.yaml composition.yaml functions.yaml --converge",
    "resume --context production",
    "serverless start --context kind-kind",
    "test examples --junit report.xml",
    "trace app shop -n default --watch",
    "trigger cronjob create nightly --function hello --schedule '0 3 * * *'",
    "trigger cronjob delete nightly",
    "trigger cronjob list -n shop",
    "trigger cronjob update nightly --time-zone Europe/Paris",
    "trigger http create hello --function-name hello --hostname hello.example.com",
    "trigger http delete hello",
    "trigger http list -n shop",
    "trigger http update hello --path greet",
    "trigger kafka create orders --trigger-topic orders --function-selector function=hello",
    "trigger kafka delete orders",
    "trigger kafka list -n shop",
    "trigger kafka publish --topic orders --message 'one tea' --kafka-brokers localhost:9092",
    "trigger kafka update orders --dead-letter-topic failed --retry-attempts 5",
    "trigger nats create orders --trigger-topic orders --function-selector function=hello",
    "trigger nats delete orders",
    "trigger nats list -n shop",
    "trigger nats publish --topic orders --message 'one tea' --nats-url nats://localhost:4222",
    "trigger nats update orders --dead-letter-topic failed --retry-attempts 5",
    "up -f examples/quickstart",
    "validate definition.yaml,providers/ app.yaml",
    "xpkg build -f package --embed-runtime-image-tarball runtime.tar",
    "xpkg install function registry.example.com/acme/app:v1 --wait 1m",
    "xpkg push -f amd64.xpkg,arm64.xpkg registry.example.com/acme/app:v1",
];

/// Gives each command below `root` the example that starts with its name.
pub(crate) fn attach(root: Command) -> Command {
    below(root, "")
}

fn below(parent: Command, path: &str) -> Command {
    parent.mut_subcommands(|command| {
        let path = format!("{path}{} ", command.get_name());
        match EXAMPLES.iter().find(|example| example.starts_with(&path)) {
            Some(_) if command.has_subcommands() => below(command, &path),
            Some(example) => command.after_help(format!("Example:\n  flatplane {example}")),
            None => command,
        }
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn each_example_parses() {
        for example in EXAMPLES {
            let parts = example.split('\'').enumerate();
            let words =
                parts.flat_map(|(n, part)| if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
            if let Err(error) = crate::Cli::try_parse_from(std::iter::once("flatplane").chain(words)) {
                panic!("{example}: {error}");
            }
        }
    }
}
