//! One step's calls, as intercepts get them: without the secret values that their owners may not have.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use flatplane_api::{composition::Step, intercept::Owner};
use flatplane_compose::{Withheld, secret_holders};
use flatplane_function::{Error, Function, Request, Response, Tag};
use flatplane_intercept::{Call, Said};
use flatplane_object::{Id, Object};
use flatplane_remote::relay;

use super::{Diversion, Session};

pub(super) enum Answerer<'a> {
    Usual(Box<dyn Function + 'a>),
    Intercept(Arc<Session>),
}

pub(super) struct Intercepted<'a> {
    within: &'a Diversion<'a>,
    step: Step,
    function: Object,
    recorders: Vec<Arc<Session>>,
    answerer: Answerer<'a>,
    /// That of the first call without its secrets, which the calls that repeat it keep.
    tag: Tag,
}

impl<'a> Intercepted<'a> {
    pub(super) fn new(
        within: &'a Diversion<'a>,
        step: Step,
        function: &Object,
        recorders: Vec<Arc<Session>>,
        answerer: Answerer<'a>,
    ) -> Self {
        Self { within, step, function: function.clone(), recorders, answerer, tag: Tag::new() }
    }

    /// The call for `session`, and how to put back what it lacks.
    async fn prepare<'r>(&self, session: &Session, request: &'r Request) -> (Call, Option<Withheld<'r>>) {
        let (secrets, terms) = (self.within.snapshot.secrets(), &session.terms);
        let mut withheld = Some(Withheld::new(request, &secrets)).filter(|withheld| withheld.differs);
        let mut refusal = None;
        if terms.with_secrets && withheld.is_some() {
            refusal = self.check_access(&terms.owner, request, &secrets).await.err();
            withheld = withheld.filter(|_| refusal.is_some());
        }
        let encoded = match withheld.as_ref().map(|withheld| &withheld.request) {
            Some(sent) => {
                let _ = self.tag.get().map(|tag| sent.tag.set(tag.clone()));
                let encoded = relay::encode_request(sent);
                let _ = sent.tag.get().map(|tag| self.tag.set(tag.clone()));
                encoded
            }
            None => relay::encode_request(request),
        };
        let call = Call {
            composite: self.within.composite.id().to_string(),
            step: self.step.clone(),
            function: self.function.clone(),
            withheld: withheld.is_some(),
            refusal,
            reply_key: None,
            request: encoded,
        };
        (call, withheld)
    }

    /// It is all or nothing: an earlier step may have made anything in the request from any Secret of this run.
    async fn check_access(&self, owner: &Owner, request: &Request, secrets: &[Arc<Object>]) -> Result<(), String> {
        let composite = &self.within.composite;
        // A desired child may not have its name and namespace yet.
        let place = |object: &Arc<Object>| match object.uid() {
            "" => object.kind().in_namespace(composite.namespace().or(object.namespace()), object.name()),
            _ => object.id(),
        };
        let mut ids: BTreeSet<Id> = secrets.iter().chain(secret_holders(request)).map(place).collect();
        // Connection details are in the request before their Secret exists.
        ids.extend(self.within.snapshot.named_secrets());
        for id in ids {
            let permitted = self.within.run.permits(&owner.username, &owner.groups, "get", &id).await;
            if !permitted.map_err(|error| format!("cannot check that {} may get {id}: {error}", owner.username))? {
                return Err(format!("{} may not get {id}", owner.username));
            }
        }
        Ok(())
    }

    async fn ask(&self, session: &Arc<Session>, request: &Request) -> Result<Response, String> {
        let Diversion { run, table, composite, log, .. } = self.within;
        let (call, withheld) = self.prepare(session, request).await;
        {
            let mut log = log.lock();
            if !log.asked.iter().any(|asked| Arc::ptr_eq(asked, session)) {
                log.asked.push(session.clone());
            }
            if withheld.is_some() {
                log.before_withholding.get_or_insert_with(|| request.desired.clone());
            }
        }
        let answer = run.wait_for(session.ask(run.engine(), table, composite.id(), call)).await?;
        let response = answer.0.and_then(|encoded| relay::decode_response(&encoded, request));
        log.lock().failed = !response.as_ref().is_ok_and(|response| !response.is_fatal());
        let mut response = response?;
        withheld.iter().for_each(|withheld| withheld.restore(&mut response));
        Ok(response)
    }
}

#[async_trait]
impl Function for Intercepted<'_> {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let engine = self.within.run.engine();
        for session in &self.recorders {
            let (call, _) = self.prepare(session, request).await;
            if let Err(why) = session.post(engine, &Said::Call(Box::new(call))).await {
                session.tell(engine, &self.within.composite.id(), format!("a call is not recorded: {why}")).await;
            }
        }
        match &self.answerer {
            Answerer::Usual(function) => function.run(request).await,
            Answerer::Intercept(session) => {
                let answer = self.within.usual.off_the_clock(self.ask(session, request)).await;
                answer.map_err(|why| Error(format!("Intercept {}: {why}", session.object.name())))
            }
        }
    }
}
