from casemill.platform.service import Service
from casemill.platform.web.naming import TOPIC_NAMES
from casemill.traffic.assembly.public import KNOWN_TOPICS, TOPIC_GIVER, topic_names
from casemill.traffic.topics import routes
from casemill.traffic.topics.assigning import topic_giver
from casemill.traffic.topics.directory import known_topics
from casemill.traffic.topics.stage import TopicStage
from casemill.traffic.topics.tables import ClassifierRow, DecisionRow, ProblemRow, TopicRow, UpdateRow

SERVICE = Service(
    "casemill.traffic.topics",
    tables=(TopicRow, DecisionRow, ClassifierRow, UpdateRow, ProblemRow),
    stages=(TopicStage,),
    routers=(routes.router,),
    answers=(
        KNOWN_TOPICS.answered_by(known_topics),
        TOPIC_GIVER.answered_by(topic_giver),
        TOPIC_NAMES.answered_by(topic_names),
    ),
)
