//! Adds a route, its role and its description in one step, so that none can lack the others.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on};
use connector_core::engine::{AccessRole, Room};
use connector_core::schemars::generate::SchemaSettings;
use connector_core::schemars::{JsonSchema, SchemaGenerator};
use connector_core::{Error, ErrorKind, Result};
use futures_util::future::{BoxFuture, FutureExt};
use http::request::Parts;
use http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::{ApiResponse, Body, Call, Paging, ProblemDetails, Raw, problem};
use crate::admin::Admin;
use crate::admin::fields::Fields;
use crate::admin::reply::{status_of, to_the_end};
use crate::admin::request::{self, Params, read_query};

/// A call whose query and body are yet to be parsed.
type Untyped = Call<Fields, Raw>;
type Handler = Arc<dyn Fn(Untyped) -> Result<BoxFuture<'static, Result<Response>>> + Send + Sync>;

/// What a handler's types say of its route.
struct Operation {
    id: &'static str,
    status: StatusCode,
    paged: bool,
    query: Vec<Value>,
    request: Option<Value>,
    response: Option<Value>,
}

pub(super) struct Table {
    router: Router<Arc<Admin>>,
    paths: Value,
    schemas: SchemaGenerator,
    /// The heading under which the next routes are listed.
    pub(super) tag: &'static str,
}

impl Table {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator(), tag: "" }
    }

    /// `route` reads like `GET /pipelines`, and is served below `/api`. The handler's name is the operation's id.
    pub(super) fn add<H, Q, B, A, Done>(&mut self, route: &str, role: AccessRole, summary: &str, handler: H)
    where
        H: Fn(Call<Q, B>) -> Done + Copy + Send + Sync + 'static,
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        B: Body,
        A: ApiResponse,
        Done: Future<Output = Result<A>> + Send + 'static,
    {
        let operation = Operation {
            id: std::any::type_name::<H>(),
            status: A::STATUS,
            paged: A::PAGED,
            query: query_parameters::<Q>(),
            request: B::describe(&mut self.schemas),
            response: A::describe(&mut self.schemas),
        };
        let typed = move |Call { identity, connector, path, query, paging, body }: Untyped| {
            let (query, body) = (read_query(&query)?, B::read(body.content_type, body.bytes)?);
            let done = handler(Call { identity, connector, path, query, paging, body });
            Ok(async { done.await.map(A::body) }.boxed())
        };
        self.add_untyped(route, role, summary, operation, Arc::new(typed));
    }

    /// Apart from [`Self::add`], so that it is compiled once and not for each route.
    fn add_untyped(&mut self, route: &str, role: AccessRole, summary: &str, operation: Operation, handler: Handler) {
        let Operation { id, status, paged, query, request, response } = operation;
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let path = format!("/api{path}");
        let mut parameters = path_parameters(&path);
        parameters.extend(query);
        parameters.extend(paged.then(query_parameters::<Paging>).into_iter().flatten());
        let mut operation = json!({
            "operationId": id.rsplit("::").next(),
            "tags": [self.tag],
            "summary": summary,
            "description": format!("Needs the role `{role}`."),
            "x-role": role,
            "parameters": parameters,
            "responses": {
                status.as_str(): { "description": status.canonical_reason() },
                "default": { "$ref": "#/components/responses/Problem" },
            },
        });
        if let Some(content) = request {
            operation["requestBody"] = json!({ "content": content });
        }
        if let Some(content) = response {
            operation["responses"][status.as_str()]["content"] = content;
        }
        self.paths[&path][method.to_lowercase()] = operation;

        let serve = move |State(admin): State<Arc<Admin>>, request: Request| async move {
            let response = async {
                let (call, room) = Untyped::read(&admin, role, paged, request).await?;
                to_the_end(handler(call)?, room).await
            };
            let refuse = |error| problem(status_of(&error), &error);
            response.await.map_or_else(refuse, |response| (status, response).into_response())
        };
        let method = method.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok());
        self.router = std::mem::take(&mut self.router).route(&path, on(method.expect("a known method"), serve));
    }

    pub(super) fn into_router(mut self) -> Router<Arc<Admin>> {
        let error = json!({ "application/problem+json": { "schema": self.schemas.subschema_for::<ProblemDetails>() } });
        let document = Arc::new(json!({
            "openapi": "3.1.0",
            "info": { "title": "Connector admin API", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "responses": { "Problem": { "description": "What went wrong, and the fix.", "content": error } },
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        }));
        let describe = move |parts: Parts| async move {
            let mut document = Value::clone(&document);
            let prefix = request::prefix(&parts);
            document["servers"] = json!([{ "url": if prefix.is_empty() { "/" } else { &prefix } }]);
            axum::Json(document)
        };
        self.router
            .route("/api/openapi.json", get(describe))
            .method_not_allowed_fallback(async || no_route(StatusCode::METHOD_NOT_ALLOWED))
            .route("/api/{*rest}", any(async || no_route(StatusCode::NOT_FOUND)))
    }
}

fn no_route(status: StatusCode) -> Response {
    problem(status, &Error::new(ErrorKind::NotFound, "there is no such route; /api/openapi.json lists them"))
}

impl Untyped {
    /// The body is read only once the caller is known.
    async fn read(admin: &Admin, role: AccessRole, paged: bool, request: Request) -> Result<(Self, Option<Room>)> {
        let (mut parts, body) = request.into_parts();
        let hint = "send a token that is in force, as `Authorization: Bearer TOKEN`";
        let identity = admin.identify(&parts, None).await?.ok_or_else(|| Error::new(ErrorKind::Unverified, hint))?;
        if admin.host.is_some() {
            // The host may go by a cookie, which a browser sends for any site.
            request::require_own_origin(&parts)?;
        }
        let connector = admin.connector.on_behalf_of(&identity);
        connector.require(role)?;

        let path = Params::of(&mut parts).await;
        let fields = request::query(&parts);
        let mut own = Fields::default();
        for (name, value) in fields.iter().filter(|(name, _)| !(paged && Paging::NAMES.contains(name))) {
            // Dropped, a script's unset variable would widen a filter to every record.
            if value.is_empty() {
                return Err(request::invalid(format!("`{name}` is empty; give it a value, or leave it out")));
            }
            own.add(name, value);
        }
        let content_type = request::header(&parts, "content-type").map(str::to_owned);
        let (bytes, room) = request::read_body(&connector, &parts, body).await?;
        let paging = Paging::read(&fields)?;
        Ok((Self { identity, connector, path, query: own, paging, body: Raw { content_type, bytes } }, room))
    }
}

fn path_parameters(path: &str) -> Vec<Value> {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect()
}

fn query_parameters<Q: JsonSchema>() -> Vec<Value> {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    parameters_in(&settings.into_generator().into_root_schema_for::<Q>().to_value())
}

fn parameters_in(query: &Value) -> Vec<Value> {
    let describe = |(name, schema): (&String, &Value)| {
        let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let description = schema["description"].as_str().unwrap_or_default();
        json!({ "name": name, "in": "query", "required": required, "description": description, "schema": schema })
    };
    query["properties"].as_object().into_iter().flatten().map(describe).collect()
}
