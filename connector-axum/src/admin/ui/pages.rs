//! Adds a page or a form together with its role.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use connector_core::engine::AccessRole;
use futures_util::future::FutureExt;
use http::request::Parts;

use super::clicks::Clicks;
use super::cookies::Cookies;
use super::session::ask_to_sign_in;
use super::submission::Submission;
use super::visit::{Handler, PageResult, Visit, error_page};
use crate::admin::Admin;
use crate::admin::reply::to_the_end;
use crate::admin::request;

#[derive(Default)]
pub(super) struct Pages {
    pub(super) router: Router<Arc<Admin>>,
    handlers: HashMap<String, Handler>,
    clicks: Arc<Clicks>,
}

fn boxed<Done>(handler: impl Fn(Visit) -> Done + Send + Sync + 'static) -> Handler
where
    Done: Future<Output = PageResult> + Send + 'static,
{
    Arc::new(move |visit| handler(visit).boxed())
}

impl Pages {
    pub(super) fn page<Done>(
        &mut self,
        path: &str,
        role: AccessRole,
        show: impl Fn(Visit) -> Done + Send + Sync + 'static,
    ) where
        Done: Future<Output = PageResult> + Send + 'static,
    {
        self.add_page(path, role, boxed(show));
    }

    /// A form that is posted to `path`, and stands on `page`, which has been added. Whatever goes wrong shows that page
    /// again, as it was filled in. An error that names no field stands beside `field`, unless that is empty.
    pub(super) fn form<Done>(
        &mut self,
        [path, page, field]: [&'static str; 3],
        role: AccessRole,
        act: impl Fn(Visit) -> Done + Send + Sync + 'static,
    ) where
        Done: Future<Output = PageResult> + Send + 'static,
    {
        let (show, clicks) = (self.handlers[page].clone(), self.clicks.clone());
        self.add_form(path, Submission { role, act: boxed(act), page, show, field, clicks });
    }

    fn add_page(&mut self, path: &str, role: AccessRole, show: Handler) {
        self.handlers.insert(path.to_owned(), show.clone());
        let serve = move |State(admin): State<Arc<Admin>>, parts: Parts| async move {
            let base = request::prefix(&parts);
            serve(admin, role, show, parts).await.unwrap_or_else(|error| error_page(&base, &error))
        };
        self.router = std::mem::take(&mut self.router).route(path, get(serve));
    }

    fn add_form(&mut self, path: &str, form: Submission) {
        let page = form.page;
        if path != page {
            // After a mistake, the browser's address is the form's.
            self.page(path, form.role, move |visit| async move { Ok(visit.redirect(&visit.path_of(page))) });
        }
        let form = Arc::new(form);
        let serve = move |State(admin): State<Arc<Admin>>, parts: Parts, body: Body| async move {
            let base = request::prefix(&parts);
            form.serve(admin, parts, body).await.unwrap_or_else(|error| error_page(&base, &error))
        };
        self.router = std::mem::take(&mut self.router).route(path, post(serve));
    }
}

async fn serve(admin: Arc<Admin>, role: AccessRole, show: Handler, mut parts: Parts) -> PageResult {
    let cookies = Cookies::of(&parts);
    let Some(identity) = admin.identify(&parts, cookies.session.as_deref()).await? else {
        return ask_to_sign_in(&admin, &parts);
    };
    let (visit, anchor) = Visit::new(admin, identity, cookies, &mut parts).await?;
    if let Some(home) = visit.uploaders_page().filter(|_| ["/", "/overview"].contains(&visit.here.as_str())) {
        return Ok(visit.redirect(&home));
    }
    visit.connector.require(role)?;
    Ok((anchor, to_the_end(show(visit), None).await?).into_response())
}
