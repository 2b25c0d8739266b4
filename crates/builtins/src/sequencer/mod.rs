//! function-sequencer: holds a child back until those before it are ready, and orders deletion with Usages.
//!
//! Readiness is the *desired* child's, as an earlier step set it. Rules run in order, and a child that one of them held
//! back no longer counts for the next.

mod condition;
mod input;
mod keys;
mod release;
mod usage;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_trait::async_trait;
use flatplane_function::{Function, Key, Ready, Request, Resource, Response, Severity, State};
use flatplane_object::{duration, gofmt::quote};

use self::{
    input::{Input, Rule},
    keys::Keys,
    release::{Matching, Pairing, Release},
};
use crate::{
    Version,
    sdk::{
        self,
        budget::{self, Budget},
    },
};

pub(crate) struct Sequencer(Release);

struct Run<'a> {
    release: &'a Release,
    request: &'a Request,
    input: &'a Input,
    response: &'a mut Response,
    keys: Keys<'a>,
    /// They join the desired children last, so no rule sees them.
    usages: BTreeMap<Key, Resource>,
    /// The known bugs met so far, by the release that fixes them. Each is reported once.
    bugs: BTreeSet<Version>,
    budget: Budget,
}

#[async_trait]
impl Function for Sequencer {
    async fn run(&self, request: &Request) -> Result<Response, flatplane_function::Error> {
        Ok(sdk::respond(request, |response| self.sequence(request, response)))
    }
}

impl Sequencer {
    pub(crate) fn new(version: Version) -> Self {
        Self(Release::new(version))
    }

    fn sequence(&self, request: &Request, response: &mut Response) -> Result<(), String> {
        let (input, skipped) = sdk::input::decode_as::<Input>(request, &self.0.dialect)
            .map_err(|error| format!("cannot get Function input: {error}"))?;
        for field in skipped {
            response.report(Severity::Warning, format!("function-sequencer {} ignores {field}", self.0.version));
        }
        if !input.cache_ttl.is_empty() {
            let nanos =
                duration::parse_nanos(&input.cache_ttl).map_err(|error| format!("cannot set cacheTTL: {error}"))?;
            response.ttl = Some(Duration::from_nanos(nanos.max(0).unsigned_abs()));
        }
        let mut run = Run {
            release: &self.0,
            request,
            input: &input,
            response,
            keys: Keys::of(request),
            usages: BTreeMap::new(),
            bugs: BTreeSet::new(),
            budget: Budget::default(),
        };
        input.rules.iter().try_for_each(|rule| run.rule(rule))?;
        run.response.desired.resources.append(&mut run.usages);
        Ok(())
    }
}

impl<'a> Run<'a> {
    fn rule(&mut self, rule: &'a Rule) -> Result<(), String> {
        if rule.create_only && rule.delete_only {
            let sequence = rule.sequence.join(" ");
            return Err(format!(
                "rule for sequence [{sequence}] cannot have both deleteOnly and createOnly set to true"
            ));
        }
        let applies = rule.condition.is_empty() || self.condition_holds(rule)?;
        // What exists keeps its order of deletion, whatever the condition says.
        if self.pairs(Pairing::Adjacent) && !rule.create_only {
            for [before, entry] in rule.sequence.array_windows() {
                let paired = self.pair_adjacent(entry, before);
                paired.map_err(|error| format!("cannot generate usages for sequence: {error}"))?;
            }
        }
        if applies && !rule.delete_only {
            for (position, entry) in rule.sequence.iter().enumerate() {
                self.entry(entry, rule.sequence.split_at(position).0)?;
            }
        }
        Ok(())
    }

    fn condition_holds(&mut self, rule: &Rule) -> Result<bool, String> {
        // A condition sees the children as they came, but the composite's readiness as earlier rules left it.
        let desired = State { composite: self.response.desired.composite.clone(), ..self.request.desired.clone() };
        let (condition, sequence) = (quote(&rule.condition), rule.sequence.join(" "));
        let holds = condition::holds(&rule.condition, self.request, &desired)
            .map_err(|error| format!("cannot evaluate condition {condition} for sequence [{sequence}]: {error}"))?;
        if !holds {
            self.say(format!("Skipping sequence [{sequence}]: condition {condition} evaluated to false"))?;
        }
        Ok(holds)
    }

    /// Holds back what `entry` matches, unless all that comes `before` it is ready.
    fn entry(&mut self, entry: &'a str, before: &'a [String]) -> Result<(), String> {
        let Some(previous) = before.last() else { return Ok(()) };
        if let Some((key, _)) = self.request.observed.resources.get_key_value(entry) {
            if self.pairs(Pairing::WhileReady) {
                let used = self.existing(previous)?;
                self.pair(&[key], &used)?;
            }
            return Ok(());
        }
        if self.release.checks_held {
            self.keys.matching(entry, Matching::Anchored)?;
        }
        for awaited in before {
            let keys = self.desired(awaited, self.release.awaited)?;
            self.check_anchors(awaited, &keys);
            let children = &self.response.desired.resources;
            let ready = keys.iter().filter(|key| children.get(**key).is_some_and(|child| child.ready == Ready::True));
            let ready = ready.count();
            if keys.is_empty() || ready < keys.len() {
                self.say(delay_message(self.release, entry, awaited, ready, keys.len()))?;
                self.check_lost_usages(entry, previous);
                return self.hold(entry);
            }
            if self.pairs(Pairing::WhileReady) {
                let users = self.users(entry)?;
                self.pair(&users, &keys)?;
            }
        }
        Ok(())
    }

    fn hold(&mut self, entry: &'a str) -> Result<(), String> {
        for key in self.desired(entry, self.release.held)? {
            if self.is_observed(key) {
                if !self.release.holds_observed {
                    continue;
                }
                self.bug(release::SPARES_OBSERVED, || {
                    format!("holds back {}, which exists and will be deleted", quote(key.as_str()))
                });
            }
            self.response.desired.resources.remove(key);
            if self.input.reset_composite_readiness {
                let composite = self.response.desired.composite.as_mut();
                composite.ok_or("resetCompositeReadiness needs an earlier step to set the desired composite")?.ready =
                    Ready::False;
            }
        }
        self.check_unheld(entry);
        Ok(())
    }

    fn pairs(&self, pairing: Pairing) -> bool {
        self.input.enable_deletion_sequencing && self.release.pairing == pairing
    }

    fn pair_adjacent(&mut self, entry: &'a str, before: &'a str) -> Result<(), String> {
        let (users, used) = (self.users(entry)?, self.existing(before)?);
        self.pair(&users, &used)
    }

    /// Where two pairs give one key, upstream keeps either. Here it is the last in the keys' order.
    fn pair(&mut self, users: &[&Key], used: &[&Key]) -> Result<(), String> {
        let observed = &self.request.observed.resources;
        for (by, of) in users.iter().flat_map(|by| used.iter().map(move |of| (*by, *of))) {
            let (Some(user), Some(target)) = (observed.get(by), observed.get(of)) else {
                return Err(format!(
                    "cannot generate a usage of {}, which is marked ready but does not exist; upgrade to {}",
                    quote(of.as_str()),
                    release::ADJACENT_USAGES
                ));
            };
            if self.release.pairs_usages && usage::is_usage(&user.object, self.input) {
                self.bug(release::SPARES_USAGES, || {
                    format!("makes a Usage for the Usage {}, and so on without end", quote(by.as_str()))
                });
            }
            let (key, usage) = (usage::key(by, of), usage::new(&user.object, &target.object, self.input));
            self.budget.spend(key.as_str().len() + budget::size(usage.object.as_value()))?;
            self.usages.insert(key, usage);
        }
        Ok(())
    }

    /// The keys that `entry` matches and that are still desired.
    fn desired(&mut self, entry: &'a str, how: Matching) -> Result<Vec<&'a Key>, String> {
        let keys = self.keys.matching(entry, how)?;
        Ok(keys.iter().copied().filter(|key| self.response.desired.resources.contains_key(*key)).collect())
    }

    /// The keys that `entry` matches and that are both desired and observed.
    fn existing(&mut self, entry: &'a str) -> Result<Vec<&'a Key>, String> {
        Ok(self.desired(entry, Matching::Anchored)?.into_iter().filter(|key| self.is_observed(key)).collect())
    }

    /// The observed keys that `entry` matches and that may use others. They need not be desired.
    fn users(&mut self, entry: &'a str) -> Result<Vec<&'a Key>, String> {
        let may_use = |child: &Resource| self.release.pairs_usages || !usage::is_usage(&child.object, self.input);
        let keys = self.keys.matching(entry, Matching::Anchored)?;
        Ok(keys.iter().copied().filter(|key| self.request.observed.resources.get(*key).is_some_and(may_use)).collect())
    }

    fn is_observed(&self, key: &Key) -> bool {
        self.request.observed.resources.contains_key(key)
    }

    fn say(&mut self, message: String) -> Result<(), String> {
        self.budget.spend(message.len())?;
        self.response.report(Severity::Normal, message);
        Ok(())
    }
}

/// Warnings of the older releases' bugs. None of them changes the outcome.
impl<'a> Run<'a> {
    fn bug(&mut self, fixed_in: Version, what: impl FnOnce() -> String) {
        if self.bugs.insert(fixed_in) {
            let message = format!("function-sequencer {} {}; upgrade to {fixed_in}", self.release.version, what());
            self.response.report(Severity::Warning, message);
        }
    }

    fn check_anchors(&mut self, awaited: &'a str, keys: &[&Key]) {
        if self.release.awaited == Matching::Anywhere
            && let Ok(whole) = self.keys.matching(awaited, Matching::Anchored)
            && let Some(stray) = keys.iter().find(|key| whole.binary_search(key).is_err())
        {
            self.bug(release::ANCHORS, || format!("lets {} match a part of {}", quote(awaited), quote(stray.as_str())));
        }
    }

    fn check_unheld(&mut self, entry: &'a str) {
        if self.release.held == Matching::Exact
            && self.release.awaited != Matching::Exact
            && let Ok(keys) = self.desired(entry, Matching::Anchored)
            && let Some(key) = keys.into_iter().find(|key| !self.is_observed(key))
        {
            self.bug(release::HOLDS_MATCHES, || {
                format!("does not hold back {}, which {} matches", quote(key.as_str()), quote(entry))
            });
        }
    }

    fn check_lost_usages(&mut self, entry: &'a str, previous: &'a str) {
        if self.pairs(Pairing::WhileReady)
            && let (Ok(users), Ok(used)) = (self.users(entry), self.existing(previous))
            && let (Some(by), Some(of)) = (users.first(), used.first())
        {
            let (by, of) = (quote(by.as_str()), quote(of.as_str()));
            self.bug(release::ADJACENT_USAGES, || {
                format!("drops the Usage of {of} by {by} while a child before it is not ready")
            });
        }
    }
}

fn delay_message(release: &Release, entry: &str, awaited: &str, ready: usize, all: usize) -> String {
    let what = if release.held == Matching::Exact { "resource" } else { "resource(s) matching" };
    let why = match all {
        _ if release.awaited == Matching::Exact => "is not ready or does not exist yet".to_owned(),
        0 => "does not exist yet".to_owned(),
        _ => format!("is not fully ready ({ready} of {all})"),
    };
    format!("Delaying creation of {what} {} because {} {why}", quote(entry), quote(awaited))
}
