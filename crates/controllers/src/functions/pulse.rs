//! Whether an endpoint answers. It is probed only while somebody waits to hear.

use std::{sync::Arc, time::Duration};

use flatplane_engine::Change;
use flatplane_remote::Client;
use futures::FutureExt;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

const WHILE_UP: Duration = Duration::from_secs(5);
const WHILE_DOWN: Duration = Duration::from_secs(2);
/// The least time between probes, however many calls fail.
const BREATH: Duration = Duration::from_secs(1);
/// How long an idle function may take to answer.
const LIMIT: Duration = Duration::from_secs(5);

/// Why it does not answer, if it does not.
type Verdict = Result<(), String>;

/// Dropping it ends the probes, and wakes whoever waits.
pub(super) struct Pulse {
    news: watch::Sender<News>,
    wanted: Arc<Notify>,
    _probes: AbortOnDropHandle<()>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct News {
    verdict: Option<Verdict>,
    /// The last probe's, which may not be believed yet.
    last: Option<Verdict>,
    /// How often it has answered after failing to.
    returns: u64,
}

impl News {
    /// A verdict goes into a condition, so one odd probe changes none: each change is a write.
    fn note(&mut self, probed: Verdict) {
        let was_failing = matches!(self.last, Some(Err(_)));
        self.returns += u64::from(was_failing && probed.is_ok());
        let is_believed = match &self.verdict {
            None => true,
            Some(Ok(())) => was_failing,
            Some(Err(_)) => self.last.as_ref() == Some(&probed),
        };
        if is_believed || probed.is_ok() {
            self.verdict = Some(probed.clone());
        }
        self.last = Some(probed);
    }
}

impl Pulse {
    /// `busy_for` is how long calls that are under way may last. Many a function answers nothing else meanwhile.
    pub(super) fn new(client: Client, busy_for: impl Fn() -> Duration + Send + 'static) -> Self {
        let (news, wanted) = (watch::Sender::new(News::default()), Arc::new(Notify::new()));
        let probes = tokio::spawn(probe(client, busy_for, news.clone(), wanted.clone()));
        Self { news, wanted, _probes: AbortOnDropHandle::new(probes) }
    }

    /// Whether it answers, and the change of that. Only the first to ask waits for a probe.
    pub(super) async fn verdict(&self) -> (Verdict, Change) {
        let mut news = self.subscribe();
        let known = news.wait_for(|news| news.verdict.is_some()).await.ok().and_then(|news| news.verdict.clone());
        (known.clone().unwrap_or(Ok(())), when(news, move |news| news.verdict != known))
    }

    /// Ends once the last probe has been answered.
    pub(super) fn answering(&self) -> Change {
        when(self.subscribe(), |news| news.last == Some(Ok(())))
    }

    /// For [`Self::return_after`]. It is taken before a call, so that a return during the call is not missed.
    pub(super) fn returns(&self) -> u64 {
        self.news.borrow().returns
    }

    /// Ends when the function answers again. One that answers probes and fails calls wakes nobody.
    pub(super) fn return_after(&self, returns: u64) -> Change {
        when(self.subscribe(), move |news| news.returns > returns)
    }

    fn subscribe(&self) -> watch::Receiver<News> {
        let news = self.news.subscribe();
        self.wanted.notify_one();
        news
    }
}

fn when(mut news: watch::Receiver<News>, condition: impl FnMut(&News) -> bool + Send + 'static) -> Change {
    async move { drop(news.wait_for(condition).await) }.boxed().shared()
}

async fn probe(client: Client, busy_for: impl Fn() -> Duration, news: watch::Sender<News>, wanted: Arc<Notify>) {
    loop {
        while news.is_closed() {
            news.send_modify(|news| (news.verdict, news.last) = (None, None));
            wanted.notified().await;
        }
        let was_up = news.borrow().last == Some(Ok(()));
        let probed = client.probe(if was_up { LIMIT.max(busy_for()) } else { LIMIT }).await;
        let pause = if probed.is_ok() { WHILE_UP } else { WHILE_DOWN };
        news.send_modify(|news| news.note(probed));
        sleep(BREATH).await;
        let _ = timeout(pause - BREATH, wanted.notified()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict after each probe, and the returns in all. `+` is an answer, and a letter is a reason for none.
    fn follow(probes: &str) -> (String, u64) {
        let mut news = News::default();
        let verdicts = probes.chars().map(|probe| {
            news.note(if probe == '+' { Ok(()) } else { Err(probe.to_string()) });
            news.verdict.clone().unwrap().err().unwrap_or("+".to_owned())
        });
        (verdicts.collect(), news.returns)
    }

    #[test]
    fn bad_news_takes_two_probes_and_good_news_one() {
        assert_eq!(follow("+a+a+"), ("+++++".to_owned(), 2));
        assert_eq!(follow("+abcdd+"), ("++bbbd+".to_owned(), 1));
        assert_eq!(follow("aba++"), ("aaa++".to_owned(), 1));
    }
}
