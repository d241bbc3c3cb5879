"""The admin API, which the console and the commands use."""

from fastapi import APIRouter

from handrail.policy.reloading import LivePolicy
from handrail.server.admin.access import Routes
from handrail.server.admin.approvals import ApprovalRoutes
from handrail.server.admin.history import HistoryRoutes
from handrail.server.admin.keys import KeyRoutes
from handrail.server.admin.policy import PolicyRoutes
from handrail.server.admin.scan import ScanRoutes
from handrail.server.admin.spend import SpendRoutes
from handrail.server.feed import Feed


def router_for(policy: LivePolicy, feed: Feed) -> APIRouter:
    routes = Routes(policy)
    ApprovalRoutes(routes, policy)
    HistoryRoutes(routes, policy, feed)
    KeyRoutes(routes, policy)
    PolicyRoutes(routes, policy)
    ScanRoutes(routes, policy)
    SpendRoutes(routes, policy)
    return routes.router
