<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="shop.ShopTest" time="0.089" tests="8" errors="2" skipped="1" failures="3">
  <properties>
    <property name="file.encoding" value="UTF-8"/>
  </properties>
  <testcase name="address" classname="shop.ShopTest" time="0.0">
    <flakyFailure type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError
	at shop.ShopTest.address(ShopTest.java:6)
]]></stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="outage" classname="shop.ShopTest" time="0.0">
    <error message="overloaded" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: overloaded
	at shop.ShopTest.outage(ShopTest.java:7)
]]></error>
    <rerunError message="overloaded" type="java.lang.IllegalStateException">
      <stackTrace><![CDATA[java.lang.IllegalStateException: overloaded
	at shop.ShopTest.outage(ShopTest.java:7)
]]></stackTrace>
    </rerunError>
  </testcase>
  <testcase name="parcel" classname="shop.ShopTest" time="0.0">
    <failure message="expected:&lt;[parcel]&gt; but was:&lt;[box]&gt;" type="org.junit.ComparisonFailure"><![CDATA[org.junit.ComparisonFailure: expected:<[parcel]> but was:<[box]>
	at shop.ShopTest.parcel(ShopTest.java:5)
]]></failure>
    <rerunFailure message="expected:&lt;[parcel]&gt; but was:&lt;[box]&gt;" type="org.junit.ComparisonFailure">
      <stackTrace><![CDATA[org.junit.ComparisonFailure: expected:<[parcel]> but was:<[box]>
	at shop.ShopTest.parcel(ShopTest.java:5)
]]></stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="refund" classname="shop.ShopTest" time="0.0"/>
  <testcase name="invoice" classname="shop.ShopTest" time="0.0">
    <skipped/>
  </testcase>
</testsuite>